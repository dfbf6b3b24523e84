"""Zones on a real API server, each a simulated hall that emulated units cool in real time."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.resources import CoolingUnit, CoolingZone, Metadata, ThermalModel
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cooling.room import cool
from coldaisle_lab.cooling.snmp import SECRET, SECRET_NAME
from coldaisle_lab.halls import Air, Hall
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from tests import builders
from tests.e2e.operator_support import as_if_trained, wait_for_object
from tests.mixed_rooms import with_shares

QUICK = ("--unit-interval-seconds=0.5", "--collect-interval-seconds=1")
IDLE_RISE = np.array([0.0, 1.0, 3.0])
FULL_LOAD_KELVIN = 4.0
"""On the last inlet, so 20 °C is the warmest air that keeps its redline, and 19 half its margin."""


class Zone:
    """Its nodes report no supply air. With the usual lag, a test sees one raise, to 18.5 °C."""

    def __init__(self, lab, name, emulators, lag_seconds, shares=None):
        self.shares = shares
        self.lab, self.name, self.lag_seconds = lab, name, lag_seconds
        self.emulators = {f"{name}-{number}": each for number, each in enumerate(emulators)}
        self.places = builders.locations([f"{name}-{node}" for node in "abc"], zone=name)
        heat = np.zeros((3, 3))
        heat[2, 0] = FULL_LOAD_KELVIN / builders.BUSY_WATTS
        idle, extra = np.full(3, builders.IDLE_WATTS), np.full(3, builders.BUSY_WATTS)
        hall = Hall(name, self.places, idle, extra, IDLE_RISE - heat @ idle, heat)
        self.air, self.load, self.hottest = Air(hall, lag_seconds=lag_seconds), 0.0, 0.0
        self._written = None

    async def create(self):
        lab, nodes, metadata = self.lab, self.air.hall.nodes, Metadata(name=self.name)
        heats, rise = (
            {(nodes[0], nodes[2]): FULL_LOAD_KELVIN},
            dict(zip(nodes, IDLE_RISE, strict=True)),
        )
        bundle = builders.bundle(self.places, heats, rise)
        inlet = bundle.manifest.inlet.model_copy(update={"lag_seconds": self.lag_seconds})
        bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"inlet": inlet}))
        if self.shares is not None:
            bundle = with_shares(bundle, self.emulators, self.shares)
        version = await store_bundle(lab.api, NAMESPACE, bundle, datetime.now(UTC))
        spec = ZonePolicy(
            cooling={"plant": "Paper"}, advice={"cooling_lag_seconds": self.lag_seconds}
        )
        await lab.add_nodes(self.places)
        model = ThermalModel(metadata=metadata, spec={"pinned_version": version.version})
        await lab.create(model.to_object(), CoolingZone(metadata=metadata, spec=spec).to_object())
        status = {"current": version.model_dump(mode="json", exclude_none=True)}
        await lab.api.patch(f"{ThermalModel.path(self.name)}/status", {"status": status})
        await as_if_trained(lab, self.name)
        await self.step(0.01)

    async def step(self, seconds):
        units = [emulator.unit for emulator in self.emulators.values()]
        cool(self.air, units, np.full(3, self.load), seconds, self.shares)
        self.hottest = max(self.hottest, self.air.inlet_celsius.max())
        inlets = self.air.inlet_celsius.round(1).tolist()
        if self._written != (inlets, self.load):
            self._written, now = (inlets, self.load), time.time()
            readings = (Reading(now, each, cpu_utilization=self.load) for each in inlets)
            await self.lab.write_telemetry(dict(zip(self.air.hall.nodes, readings, strict=True)))

    async def add_units(self, mode="Control", **changes):
        for name, emulator in self.emulators.items():
            spec = emulator.spec(self.name, mode)
            spec |= {key: spec.get(key, {}) | value for key, value in changes.items()}
            await self.lab.create(unit_object(name, spec))

    def path(self, number=0):
        return CoolingUnit.path(f"{self.name}-{number}")

    async def set_mode(self, mode, number=0):
        await self.lab.api.patch(self.path(number), {"spec": {"mode": mode}})

    async def change(self, **spec):
        await self.lab.api.patch(CoolingZone.path(self.name), {"spec": spec})

    async def unit_where(self, holds, number=0):
        return await wait_for_object(self.lab, CoolingUnit, f"{self.name}-{number}", holds)

    async def until(self, state, celsius, number=0):
        def holds(unit):
            return (unit.status.state, unit.status.set_point_celsius) == (state, celsius)

        return await self.unit_where(holds, number)

    async def zone_where(self, holds):
        return await wait_for_object(self.lab, CoolingZone, self.name, holds)

    async def event(self, reason, number=0):
        async def found():
            selector = f"involvedObject.name={self.name}-{number},reason={reason}"
            return await self.lab.api.items("/api/v1/events", fieldSelector=selector)

        return (await self.lab.wait_for(found, f"{reason} in {self.name}"))[0]


def unit_object(name, spec):
    head = {"apiVersion": "coldaisle.dev/v1alpha1", "kind": "CoolingUnit"}
    return head | {"metadata": {"name": name}, "spec": spec}


async def grant_secret(lab):
    await lab.configure({"coolingUnits": {"secretNames": [SECRET_NAME]}})
    metadata = {"name": SECRET_NAME, "namespace": NAMESPACE}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": SECRET}
    await lab.api.apply(f"/api/v1/namespaces/{NAMESPACE}/secrets/{SECRET_NAME}", secret, "test")


@asynccontextmanager
async def cooled_zones(lab, emulators_by_zone, lag_seconds=300, shares=None):
    zones = {
        name: Zone(lab, name, each, lag_seconds, shares) for name, each in emulators_by_zone.items()
    }

    async def live():
        at = time.monotonic()
        while True:
            await asyncio.sleep(0.25)
            then, at = at, time.monotonic()
            await asyncio.gather(*(zone.step(at - then) for zone in zones.values()))

    async with AsyncExitStack() as cleanup:
        await grant_secret(lab)
        for zone in zones.values():
            for emulator in zone.emulators.values():
                emulator.unit.lag_seconds = lag_seconds
                await emulator.start()
                cleanup.push_async_callback(emulator.close)
        await asyncio.gather(*(zone.create() for zone in zones.values()))
        tasks = await cleanup.enter_async_context(asyncio.TaskGroup())
        cleanup.callback(tasks.create_task(live()).cancel)
        yield zones
