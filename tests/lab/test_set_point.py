"""The set point's benchmark, on two of the lab's sites."""

import pytest

from coldaisle_lab.bench.savings import set_point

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
