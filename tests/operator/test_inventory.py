import time

from coldaisle_operator.inventory import Inventory
from tests.builders import node_object, telemetry_object


def with_uid(item, uid="first"):
    item["metadata"]["uid"] = uid
    return item


def test_a_list_drops_what_the_watch_missed_and_yields_to_newer_events():
    nodes = Inventory(time.time).nodes
    for name in ("missed", "moved", "deleted"):
        nodes.observe(None, with_uid(node_object(name, rack="old")))

    nodes.start_list()
    nodes.observe("MODIFIED", with_uid(node_object("moved", rack="new")))
    nodes.observe("DELETED", with_uid(node_object("deleted")))
    nodes.observe("ADDED", with_uid(node_object("added", rack="new")))
    nodes.put_listed(with_uid(node_object(name, rack="old")) for name in ("moved", "deleted"))
    nodes.finish_list({"moved", "deleted"})

    racks = {name: node.location.rack for name, node in nodes.items.items()}
    assert racks == {"moved": "new", "added": "new"}


def test_a_late_deletion_spares_a_new_node_of_the_same_name():
    nodes = Inventory(time.time).nodes
    nodes.observe("ADDED", with_uid(node_object("a"), "second"))
    nodes.observe("DELETED", with_uid(node_object("a"), "first"))

    assert nodes.uids == {"a": "second"}


def test_an_unreadable_object_is_unknown_and_stops_nothing():
    inventory = Inventory(time.time)
    for item in (telemetry_object("a"), telemetry_object("a", inlet="warm"), telemetry_object("b")):
        inventory.telemetry.observe("MODIFIED", with_uid(item))

    assert inventory.telemetry.unreadable == {"a"}
    assert inventory.reading_of("a") is None
    assert inventory.reading_of("b").inlet_celsius == 20


def test_telemetry_without_a_node_is_a_sensor_only_if_it_is_annotated():
    inventory = Inventory(time.time)
    inventory.nodes.observe(None, with_uid(node_object("server", zone="hall")))
    for name, annotations in {
        "server": {"zone": "x"},
        "switch": {"zone": "hall"},
        "gone": {},
    }.items():
        inventory.telemetry.observe(None, with_uid(telemetry_object(name, **annotations)))

    zones = {zone: [each.node for each in members] for zone, members in inventory.zones().items()}
    assert zones == {"hall": ["server", "switch"]}
