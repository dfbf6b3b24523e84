from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Air, generate_hall
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS, Reading
from coldaisle_operator.sources.latest import Sample
from coldaisle_operator.telemetry.samples import Changes, Due, to_reading
from tests.builders import NOW

WRITTEN = Reading(NOW, inlet_celsius=20, power_watts=400, cpu_utilization=0.5)
REDLINE = 27
NEVER, LASTING, AT_ONCE = [None] * 3, [None, None, Due.IN_TURN], [Due.NOW] * 3

CHANGES = {
    "only newer": ({}, NEVER),
    "noise": ({"inlet_celsius": 20.1, "power_watts": 410, "cpu_utilization": 0.53}, NEVER),
    "a heartbeat": ({"observed_at": NOW + HEARTBEAT_SECONDS}, [Due.IN_TURN] * 3),
    "after a reading from the future": ({"observed_at": NOW - 3600}, [Due.IN_TURN] * 3),
    "a degree warmer": ({"inlet_celsius": 21}, LASTING),
    "more power": ({"power_watts": 430}, LASTING),
    "less load": ({"cpu_utilization": 0.45}, LASTING),
    "one sample, read again and again": ({"observed_at": NOW + 30, "inlet_celsius": 21}, NEVER),
    "two degrees warmer": ({"inlet_celsius": 22}, AT_ONCE),
    "much more power": ({"power_watts": 480}, AT_ONCE),
    "much more load": ({"cpu_utilization": 0.62}, AT_ONCE),
    "the cooling meter, weather, fans and a warm CPU": (
        {"cooling_watts": 9e4, "outdoor_celsius": 30, "fan_rpm": 9000, "cpu_celsius": 85},
        NEVER,
    ),
    "a GPU near throttling": ({"gpu_celsius": 85}, [Due.IN_TURN] * 3),
    "a field that vanished": ({"power_watts": None}, [Due.IN_TURN] * 3),
    "a field that appeared": ({"gpu_utilization": 0.0}, [Due.IN_TURN] * 3),
}


def verdicts(written, *changes):
    watch = Changes()
    return [
        watch.due(replace(written, **{"observed_at": NOW + 30 * n} | change), written, REDLINE)
        for n, change in enumerate(changes, 1)
    ]


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_large_change_is_written_at_once_and_a_small_one_if_it_lasts(change, expected):
    assert verdicts(WRITTEN, change, change, change) == expected


def test_a_processor_that_flickers_near_throttling_is_not_written_again():
    hot = replace(WRITTEN, cpu_celsius=91)
    assert not any(verdicts(hot, *({"cpu_celsius": each} for each in (85, 92, 85, 95))))


@pytest.mark.parametrize("inlets", [(21, 21, 20, 21, 21), (21, 19, 21, 19, 21)])
def test_a_flicker_is_not_written(inlets):
    assert not any(verdicts(WRITTEN, *({"inlet_celsius": each} for each in inlets)))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (26, 27, Due.NOW),
        (26.9, 27, Due.NOW),
        (27, 28, Due.NOW),
        (None, 27, Due.NOW),
        (25, 26, None),
        (27, 26, None),
        (27, 27.1, None),
    ],
)
def test_a_rise_to_the_redline_or_past_it_never_waits(before, after, expected):
    assert verdicts(replace(WRITTEN, inlet_celsius=before), {"inlet_celsius": after}) == [expected]


def test_a_noisy_hall_at_rest_costs_little_more_than_its_heartbeats():
    hall, random, minutes = generate_hall(), np.random.default_rng(0), 30
    air = Air(hall, np.full(len(hall.nodes), 0.5))
    written, changes, writes = air.readings(NOW), {node: Changes() for node in hall.nodes}, 0
    for step in range(1, 2 * minutes + 1):
        air.step(random.normal(0.5, 0.02, len(hall.nodes)), 30)
        for node, reading in air.readings(NOW + 30 * step).items():
            if changes[node].due(reading, written[node], REDLINE):
                written[node], writes = reading, writes + 1
    assert 0.2 <= writes / len(hall.nodes) / minutes < 0.3


def test_a_reading_is_as_old_as_its_oldest_own_sample():
    samples = {
        "inlet_celsius": Sample(21, NOW - 50),
        "cpu_utilization": Sample(0.5, NOW - 5),
        "supply_celsius": Sample(15, NOW - 200),
        "cooling_fan_speed": Sample(0.6, NOW - 100),
    }

    assert to_reading(samples) == Reading(
        NOW - 50, inlet_celsius=21, cpu_utilization=0.5, supply_celsius=15, cooling_fan_speed=0.6
    )
