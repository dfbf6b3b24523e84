import numpy as np
import pytest

from coldaisle_operator.sources.frozen import FrozenSensors
from coldaisle_operator.sources.latest import Sample

ROUNDS = 40


def step(before, after, at=10):
    return [before] * at + [after] * (ROUNDS - at)


def steady(value):
    return [value] * ROUNDS


def frozen_after(tracks, times=range(0, 60 * ROUNDS, 60)):
    """`tracks` has each round's value, by node and field."""
    watch, zones = FrozenSensors(), dict.fromkeys(tracks, "hall")
    for index, at in enumerate(times):
        samples = {
            node: {field: Sample(values[index], at) for field, values in own.items()}
            for node, own in tracks.items()
        }
        frozen = watch.observe(samples, zones, at)
    return frozen


METERS = {
    "still while the load moved": (steady(300), step(0.1, 0.8), True),
    "still under a steady load": (steady(300), step(0.5, 0.55), False),
    "slow to follow": (steady(300), step(0.1, 0.8, at=30), False),
    "moving again": (step(300, 310, at=39), step(0.1, 0.8), False),
    "with no load to compare": (steady(300), steady(None), False),
    "after one spike of load": (steady(300), [0.1] * 5 + [0.9] + [0.1] * 34, False),
}


@pytest.mark.parametrize(("watts", "load", "expected"), METERS.values(), ids=METERS)
def test_a_meter_is_frozen_if_it_ignores_the_load(watts, load, expected):
    found = frozen_after({"a": {"power_watts": watts, "cpu_utilization": load}})
    assert found["power_watts"] == ({"a"} if expected else set())


@pytest.mark.parametrize(("repeats", "expected"), [(40, set()), (70, {"a"})])
def test_a_meter_that_always_repeats_its_average_gets_longer(repeats, expected):
    watts, load = [280] * 40 + [300] * repeats, [0.1] * 45 + [0.8] * repeats
    tracks = {"a": {"power_watts": watts, "cpu_utilization": load}}
    assert frozen_after(tracks, range(0, 30 * len(watts), 30))["power_watts"] == expected


def test_reading_one_sample_again_does_not_make_it_frozen():
    tracks = {"a": {"power_watts": steady(300), "cpu_utilization": step(0.1, 0.8)}}
    assert not frozen_after(tracks, times=step(0, 3600))["power_watts"]


INLETS = {
    "steady, like its zone": (20, step(20, 21), False),
    "still while its zone warms": (20, step(20, 25), True),
    "still and hot while its zone warms": (35, step(20, 25), False),
    "still while its zone cools": (15, step(25, 20), False),
}


@pytest.mark.parametrize(("own", "around", "expected"), INLETS.values(), ids=INLETS)
def test_a_steady_inlet_is_normal_unless_its_zone_warms_past_it(own, around, expected):
    tracks = {node: {"inlet_celsius": around} for node in "bcd"}
    tracks["a"] = {"inlet_celsius": steady(own), "cpu_utilization": step(0.1, 0.9)}
    assert frozen_after(tracks)["inlet_celsius"] == ({"a"} if expected else set())


@pytest.mark.parametrize(("last", "expected"), [(24, {"n7"}), (25, set())])
def test_the_hottest_inlet_is_frozen_once_it_has_stood_still_for_hours(last, expected):
    celsius = (np.linspace(18, 24, 8) + np.random.default_rng(0).normal(0, 0.5, (100, 8))).round()
    celsius[12:, 7], celsius[-1, 7] = 24, last
    tracks = {f"n{node}": {"inlet_celsius": own} for node, own in enumerate(celsius.T.tolist())}
    assert frozen_after(tracks, range(0, 30_000, 300))["inlet_celsius"] == expected
