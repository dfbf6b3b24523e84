import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from coldaisle_lab.cluster.monitoring.bmcs import Bmcs
from coldaisle_lab.halls import Air, Shape, generate_hall, simulate_history
from coldaisle_lab.power.machine import Machine

HALL = generate_hall(shape=Shape(racks=(1,), slots=2))
NODE = HALL.nodes[0]


def series(text, name, mode=None):
    """The first node's times and values."""
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    own = (each for each in samples if each.name == name and each.labels["node"] == NODE)
    return np.array([(s.timestamp, s.value) for s in own if s.labels.get("mode") == mode]).T


def test_the_past_is_the_history_with_its_gaps_and_then_a_hall_at_rest_until_now():
    history = simulate_history(HALL, hours=1)
    history.columns["inlet_celsius"][10, 0] = np.nan
    bmcs = Bmcs(Air(HALL), dict)

    text = "".join(bmcs.past(history))

    _, inlets = series(text, "ipmi_temperature_celsius")
    assert inlets[:59].tolist() == np.delete(history.columns["inlet_celsius"][:, 0], 10).tolist()
    times, idle_seconds = series(text, "node_cpu_seconds_total", "idle")
    _, user_seconds = series(text, "node_cpu_seconds_total", "user")
    assert np.diff(idle_seconds + user_seconds) == pytest.approx(np.diff(times), abs=0.01)
    busy = 1 - np.diff(idle_seconds) / np.diff(times)
    assert busy[:59] == pytest.approx(history.columns["cpu_utilization"][1:, 0], abs=1e-3)
    assert busy[59:] == pytest.approx(0, abs=1e-3)
    assert np.diff(times[times > times[-1] - 300]) == pytest.approx(2)
    assert times[-1] == pytest.approx(time.time(), abs=120)
    assert bmcs.air.inlet_celsius == pytest.approx(Air(HALL).inlet_celsius, abs=0.01)


def test_readings_follow_the_running_pods_unless_they_are_held():
    busy = {}
    bmcs = Bmcs(Air(HALL), lambda: busy, clock=iter([0.0, 10.0]).__next__)
    busy[NODE] = HALL.cpus[0]

    with bmcs.held():
        assert bmcs.scrape() == ""

    times, watts = series(bmcs.scrape(), "ipmi_dcmi_power_consumption_watts")
    assert times.tolist() == [2, 4, 6, 8, 10]
    assert watts == pytest.approx(HALL.idle_watts[0] + HALL.extra_watts[0], rel=0.1)


def test_a_machine_that_is_off_draws_standby_and_its_exporter_is_silent_until_it_has_booted():
    bmcs = Bmcs(Air(HALL), dict, clock=iter([0.0, 10.0, 20.0]).__next__)
    machine = Machine(NODE, "redfish", is_on=False, is_up=False)
    bmcs.machines = {NODE: machine}

    text = bmcs.scrape()
    assert series(text, "ipmi_dcmi_power_consumption_watts")[1] == pytest.approx(20, abs=1.5)
    assert len(series(text, "node_cpu_seconds_total", "idle")) == 0
    assert bmcs.air.inlet_celsius[1] < Air(HALL).inlet_celsius[1]

    machine.is_on = machine.is_up = True
    assert series(bmcs.scrape(), "node_cpu_seconds_total", "idle")[1].tolist() == [2, 4, 6, 8, 10]
