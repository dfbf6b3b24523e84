"""The set point's benchmark, on one site each for the lab and for EnergyPlus."""

import pytest

from coldaisle_lab.bench import set_point
from coldaisle_lab.facility import energyplus
from coldaisle_lab.facility.energyplus import EnergyPlusSite

SITES = {name: site for name, site, _ in set_point.lab_cases()}


@pytest.mark.parametrize(
    ("plant", "least", "most"), [("fixed-water", 12, 13), ("economiser", 20, 21.2)]
)
def test_assess_finds_the_best_supply_air_after_varied_set_points(plant, least, most):
    zone = set_point.assessed(SITES[plant])

    assert zone.plant_basis == "meter"
    assert least <= zone.best_supply_celsius <= most
    # The hottest readings came from warm set points, which are no fault that may return.
    assert 20 <= zone.supply_celsius + zone.supply_headroom_kelvin <= 21.2


@pytest.mark.skipif(not energyplus.FOLDER.is_dir(), reason="needs `make energyplus`")
def test_energyplus_follows_the_set_point_step_by_step():
    read = []

    def control(now, measured):
        read.append(measured["supply_celsius"][0])
        return 16.0 if len(read) < 72 else 21.0

    trace = EnergyPlusSite("economiser", 5).run(1, 16.0, control)
    assert (read[70], read[-1]) == pytest.approx((16.5, 21.5), abs=0.3)
    assert trace.hottest_celsius[-1] - trace.hottest_celsius[70] == pytest.approx(5, abs=0.5)
