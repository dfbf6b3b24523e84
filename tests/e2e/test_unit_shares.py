"""The real operator learns which inlets each unit serves, and takes pods off a failed one's."""

import asyncio
import time
from contextlib import AsyncExitStack
from uuid import uuid4

import numpy as np
import pytest

from coldaisle_cluster.bundles.store import fetch_bundle
from coldaisle_cluster.resources import ThermalModel
from coldaisle_cluster.resources.rebalancing import Phase
from coldaisle_lab.cluster import objects
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.e2e.cooling_support import QUICK, cooled_zones, unit_object
from tests.e2e.operator_support import has_reason, wait_for_object
from tests.e2e.test_extender import node_of
from tests.mixed_rooms import ROOM, mixed_history

SHARES = np.array([[0.9, 0.1], [0.9, 0.1], [0.1, 0.9]])


def fill(store, history, zone):
    """As if the operator had watched it until an hour ago."""
    now, nodes = time.time(), [each.node for each in history.locations]
    times = history.times + (now - 3600 - history.times[-1]) // 1800 * 1800
    store.prepare()
    readings = (
        (node, Reading(at, **{f: float(v[step, column]) for f, v in history.columns.items()}))
        for step, at in enumerate(times.tolist())
        for column, node in enumerate(nodes)
    )
    store.add(readings, now)
    for step, at in enumerate(times.tolist()):
        store.add_units({zone: {u: c[step] for u, c in history.unit_supply_celsius.items()}}, at)


async def test_the_units_air_is_stored_and_training_learns_their_shares_from_it(lab):
    store, zone = HistoryStore(lab.history_folder, 72 * 3600), ROOM.hall.locations[0].zone
    fill(store, mixed_history(1, 2, 3), zone)
    await lab.add_nodes(ROOM.hall.locations)
    supplies = {"a": 16.0, "b": 17.0, "c": 18.0}

    def latest():
        return {unit: celsius for _, unit, celsius in store.read_units(zone, time.time())}

    async with AsyncExitStack() as cleanup:
        for name, celsius in supplies.items():
            await (emulator := ModbusEmulator(SimulatedUnit(celsius), 0.1)).start()
            cleanup.push_async_callback(emulator.close)
            await lab.create(unit_object(name, emulator.spec(zone)))
        await lab.start_operator(*QUICK)
        await lab.wait_for(lambda: latest() == supplies, "each unit's air to be stored")
        model = await wait_for_object(lab, ThermalModel, zone, has_reason("Trained", "Published"))

    manifest = (await fetch_bundle(lab.api, model.in_use)).manifest
    rows = [ROOM.hall.nodes.index(each.node) for each in manifest.locations]
    assert manifest.mixing.units == ("a", "b", "c")
    assert np.array(manifest.mixing.shares) == pytest.approx(ROOM.shares[rows], abs=0.1)


async def test_pods_leave_and_avoid_the_inlets_of_a_unit_that_has_failed(lab):
    failing, other = (ModbusEmulator(SimulatedUnit(), 0.1) for _ in range(2))
    await lab.configure({"rebalancing": {"allowEviction": True}})
    lab.kubelets.backdate_seconds = 60
    async with cooled_zones(lab, {"hall": [failing, other]}, 1, SHARES) as zones:
        hall, spared = zones["hall"], f"{objects.NODES}/hall-c"
        hall.load = 0.6
        await hall.add_units("Observe")
        await lab.api.patch(spared, {"spec": {"unschedulable": True}})
        await asyncio.gather(lab.start_extender(), lab.start_scheduler())
        await lab.create(objects.deployment("web", 2))
        assert set((await lab.wait_until_bound(2)).values()) == {"hall-a", "hall-b"}
        await lab.api.patch(spared, {"spec": {"unschedulable": False}})
        # So that the node is not simply the emptiest.
        await lab.create(objects.pod("resident", 1.2, nodeName="hall-c"))
        await lab.start_operator(*QUICK, "--train-retry-seconds=3600")
        await hall.zone_where(lambda z: z.status.advice_memory and z.status.advice_memory.units)

        async def is_preferred():
            node = await node_of(lab, objects.pod(name := f"probe-{uuid4()}", 0.1))
            await lab.api.delete(f"{objects.PODS}/{name}", gracePeriodSeconds=0)
            return node == "hall-c"

        assert not await is_preferred()
        failing.unit.has_failed = True
        await hall.zone_where(lambda z: z.status.failed_units == ("hall-0",))
        await lab.wait_for(is_preferred, "the extender to hear of the failure")
        await hall.change(rebalancing={"mode": "Evict"})

        def has_landed(zone):
            batch = zone.status.rebalancing and zone.status.rebalancing.last_batch
            return batch and batch.moves[0].phase is Phase.LANDED

        (move,) = (await hall.zone_where(has_landed)).status.rebalancing.last_batch.moves
        assert move.landed_on == "hall-c"
        await lab.create(*(objects.pod(f"new-{number}", 0.1) for number in range(3)))
        bound = await lab.wait_until_bound(6)
        assert {node for pod, node in bound.items() if pod.startswith("new")} == {"hall-c"}
        assert hall.hottest < 27, "no limit but the failure bars a node"
