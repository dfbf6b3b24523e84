import numpy as np
import pytest

from coldaisle_models.hall.meters import SharedMeters
from coldaisle_models.hall.topology import Location
from tests.models.training.power_builders import loads

NAN = np.nan
BLADES = [Location(node=f"n{n}", rack="a", chassis="1", cpus=32) for n in range(4)]
UNEVEN, EVEN = (0.1, 0.3, 0.6, 0.9), (0.5,) * 4

# What the blades report, their loads, and what the chassis draws.
MOMENTS = {
    "one figure": ((600,) * 4, EVEN, 600),
    "a jittering figure under uneven load": ((594, 600, 606, 600), UNEVEN, 600),
    "a figure too high for a blade, read minutes apart": ((1300, 1400, 1500, 1400), EVEN, 1400),
    "the same without any load": ((1390, 1400, 1410, 1400), (NAN,) * 4, 1400),
    "one blade that speaks for all": ((1400, NAN, NAN, NAN), UNEVEN, 1400),
    "own meters under uneven load": ((150, 200, 280, 370), UNEVEN, 1000),
    "own meters under even load": ((248, 250, 252, 250), EVEN, 1000),
    "own meters just after the load has gone": ((148, 150, 152, 150), UNEVEN, 600),
    "one blade with its own meter": ((250, NAN, NAN, NAN), UNEVEN, 250),
}


@pytest.mark.parametrize(("watts", "cpu", "total"), MOMENTS.values(), ids=MOMENTS)
def test_a_chassis_meter_counts_once(watts, cpu, total):
    counted = SharedMeters(BLADES).count_once(np.array(watts, float), np.array(cpu))
    assert np.nansum(counted) == pytest.approx(total)


def test_blades_with_gpus_may_each_draw_much_and_alike():
    blades = [each.model_copy(update={"gpus": 4}) for each in BLADES]
    watts = np.array([1990.0, 2000, 2010, 2000])
    assert SharedMeters(blades).count_once(watts, np.array(UNEVEN)).sum() == 8000


@pytest.mark.parametrize("jitter", [0, 0.01, 0.04])
@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("steps", [12, 400])
def test_a_history_shows_whether_blades_share_a_meter(steps, jitter, is_shared):
    cpu = loads(4, 0.2, 0.7, steps=steps)
    watts = 80 + 60 * cpu
    if is_shared:
        watts = watts.sum(axis=1, keepdims=True).repeat(4, axis=1)
    watts *= np.random.default_rng(1).normal(1, jitter, watts.shape)
    assert SharedMeters(BLADES).shared_throughout(watts, cpu) == [[0, 1, 2, 3]] * is_shared
