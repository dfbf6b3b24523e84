import time

import pytest

from coldaisle_cluster.api.watch import STALL_SECONDS
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_operator import watching
from coldaisle_operator.watching import KopfWatch
from tests.builders import telemetry_object


def reading(name, inlet=20, uid="first", **annotations):
    item = telemetry_object(name, inlet, **annotations)
    item["metadata"] |= {"uid": uid, "resourceVersion": str(inlet)}
    return item


class Rig:
    """Also an API server, whose list has `items` and runs `meanwhile` before it answers."""

    def __init__(self):
        self.store, self.items, self.meanwhile, self.lists = ClusterStore(time.time), [], [], 0
        self.watch = KopfWatch("/things", self.store.put_telemetry, self.store.drop_telemetry)
        self.watch.problem = None

    def tell(self, type_, item):
        self.watch.observe({"type": type_, "object": item})

    async def each(self, _):
        self.lists += 1
        for event in self.meanwhile:
            self.tell(*event)
        for item in self.items:
            yield item

    def inlets(self):
        return {name: self.store.reading(name).inlet_celsius for name in self.store.telemetry}


async def test_a_list_drops_what_the_watch_missed_and_yields_to_newer_events():
    rig = Rig()
    for name in ("missed", "changed", "deleted"):
        rig.tell(None, reading(name))
    rig.items = [reading("changed"), reading("deleted")]
    rig.meanwhile = [
        ("MODIFIED", reading("changed", 25)),
        ("DELETED", reading("deleted")),
        ("ADDED", reading("added", 25)),
    ]

    await rig.watch.resync(rig)

    assert rig.inlets() == {"changed": 25, "added": 25}


async def test_a_list_follows_kopfs_second_list_but_not_its_first():
    rig = Rig()
    rig.items = [reading("a"), reading("b")]
    await rig.watch.resync(rig)
    for item in rig.items:
        rig.tell(None, item)
    await rig.watch.resync(rig)
    assert rig.lists == 1

    del rig.items[1]
    rig.tell(None, rig.items[0])
    await rig.watch.resync(rig)
    assert rig.inlets() == {"a": 20}


@pytest.mark.parametrize("is_told_later", [False, True])
async def test_kopf_is_stalled_if_it_stays_silent_about_a_change(is_told_later, monkeypatch):
    rig, now = Rig(), [time.monotonic()]
    monkeypatch.setattr(watching.time, "monotonic", lambda: now[0])
    await rig.watch.resync(rig)
    rig.items = [reading("a")]
    now[0] += 301
    await rig.watch.resync(rig)
    if is_told_later:
        rig.tell("ADDED", reading("a"))
    rig.watch.active_at = now[0] = now[0] + STALL_SECONDS + 1

    assert rig.watch.is_stalled != is_told_later


def test_a_late_deletion_spares_a_new_object_of_the_same_name():
    rig = Rig()
    rig.tell("ADDED", reading("a", uid="second"))
    rig.tell("DELETED", reading("a", uid="first"))

    assert rig.inlets() == {"a": 20}


def test_an_unreadable_object_is_unknown_and_stops_nothing():
    rig = Rig()
    for item in (reading("a"), reading("a", "warm"), reading("b")):
        rig.tell("MODIFIED", item)

    assert (rig.watch.unreadable, rig.inlets()) == ({"a"}, {"b": 20})
