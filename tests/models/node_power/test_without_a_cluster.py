from collections import Counter

import numpy as np
import pytest

from coldaisle_models.node_power.packing import pack
from coldaisle_models.node_power.replay import replay
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from tests.builders import NOW, locations, model
from tests.models.node_power.halls import DAY, Hall, on

TIMES = NOW + np.arange(0, DAY / 4, 300.0)


def packed(cores, nodes=None, inlets=None, **physics):
    hall = Hall(nodes or dict.fromkeys("abcd", on()), **physics or {"heats": {}})
    placed, after = pack(hall.read(**inlets or {}).fleet(), [*map(Demand.requesting, cores)])
    assert set(after.running_servers()) >= {each.node for each in placed} - {None}
    return [each.node for each in placed]


def test_pods_take_the_fewest_nodes_in_whatever_order_they_are_listed():
    cores = [3, 3, 3, 6, 6, 6]
    taken = Counter()
    for node, each in zip(packed(cores), cores, strict=True):
        taken[node] += each
    assert sorted(taken.values()) == [9, 9, 9]


def test_the_nodes_that_stay_on_are_thrifty_and_do_not_heat_each_other():
    heats = {("a", "b"): 5, ("b", "a"): 5, ("a", "c"): 5, ("c", "a"): 5}
    assert set(packed([8, 8], heats=heats, busy_watts={"d": 900})) == {"b", "c"}


def test_the_inlet_of_a_node_that_is_off_bars_nothing():
    heats = {("a", "d"): 9, ("b", "d"): 9}
    physics = {"heats": heats, "idle_rise": {"d": 12}, "busy_watts": {"c": 500}}
    assert set(packed([8, 8], inlets={"d": 30}, **physics)) == {"a", "b"}


def test_a_node_that_runs_something_is_filled_before_another_is_kept_on():
    nodes = {"a": on(), "b": on(2)}
    assert packed([3, 3], nodes, busy_watts={"b": 500}) == ["b", "b"]


def test_if_not_all_pods_fit_the_first_ones_do():
    assert packed([4, 8, 4], {"a": on()}) == ["a", None, "a"]


def test_no_pods_need_no_nodes():
    assert packed([]) == []


def replayed(servers, requested, busy=0.1):
    places = locations([f"n{number}" for number in range(servers)])
    shares = (np.full(len(TIMES), each) for each in (requested, busy))
    return replay(places, model(places), ZonePolicy(), TIMES, *shares)


@pytest.mark.parametrize("servers", [20, 300])
def test_a_replay_saves_the_idle_power_of_all_but_the_needed_nodes_and_the_reserve(servers):
    result = replayed(servers, 0.35)
    assert result.stopped_share == pytest.approx(0.5, abs=0.011)
    assert result.saved_server_watts == pytest.approx(0.5 * servers * 85, rel=0.03)


def test_a_replay_of_a_full_zone_saves_nothing():
    assert replayed(20, 0.95).saved_server_watts == pytest.approx(0, abs=1e-3)


def test_a_replay_goes_by_use_where_requests_are_unknown_and_is_empty_without_either():
    assert replayed(20, np.nan, 0.35).stopped_share == pytest.approx(0.5)
    assert not len(replayed(20, np.nan, np.nan).times)
