"""Refreshing a large cluster piece by piece."""

import pytest
from pydantic import ValidationError

from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.hall.readings import Reading
from tests.builders import NOW, node_object, telemetry_object

ZONES, NODES = "abc", 900


def large_view(clock):
    store = ClusterStore(lambda: clock[0])
    for zone in ZONES:
        for number in range(NODES):
            store.put_node(node_object(f"{zone}{number}", zone=zone))
    store.refresh()
    return store


def test_a_zone_that_always_changes_does_not_starve_the_others():
    clock = [NOW]
    store = large_view(clock)
    for zone in ZONES:
        store.put_reading(f"{zone}0", Reading(NOW, 30.0))
    hot_zones = []
    for _ in ZONES:
        clock[0] += 1
        store.put_reading("a1", Reading(clock[0], 20.0))
        store.refresh_in_part()
        hot_zones.append(sum(zone.hot.any() for zone in store.fleet_as_refreshed().zones))
    assert hot_zones == [1, 2, 3]


def test_a_node_that_joins_is_laid_out_after_a_pause_and_never_for_a_request():
    clock = [NOW]
    store = large_view(clock)
    store.put_node(node_object("new", zone="a"))
    store.refresh_in_part()
    assert "new" not in store.fleet_as_refreshed().numbers
    clock[0] += 10
    store.refresh_in_part()
    assert "new" in store.fleet_as_refreshed().numbers


def test_telemetry_without_a_node_is_a_sensor_only_if_it_is_annotated():
    store = ClusterStore(lambda: NOW)
    store.put_node(node_object("server", zone="hall"))
    for name, annotations in {
        "server": {"zone": "x"},
        "switch": {"zone": "hall"},
        "gone": {},
    }.items():
        store.put_telemetry(telemetry_object(name, **annotations))

    zones = {zone: [each.node for each in members] for zone, members in store.topology().items()}
    assert zones == {"hall": ["server", "switch"]}


def test_a_zones_limits_hold_although_its_status_is_unreadable():
    store = ClusterStore(lambda: NOW)
    store.put_node(node_object("server"))
    zone = {
        "metadata": {"name": "default"},
        "spec": {"redlineCelsius": 22},
        "status": {"nodes": "?"},
    }
    with pytest.raises(ValidationError):
        store.put_zone(zone)

    assert (store.states()["default"].policy.redline_celsius, store.zones) == (22, {})
