"""Four nodes under the whole product, and what must hold there after any fault."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import aiohttp

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.bundles.store import fetch_bundle, store_bundle
from coldaisle_cluster.resources import (
    CoolingZone,
    Metadata,
    ThermalModel,
    ThermalModelStatus,
    TrainingInputs,
)
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import fingerprint
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.builders import bundle, locations
from tests.e2e.operator_support import metric, wait_for_metric, wait_for_object

PLACES = locations("abcd")
FAVOURED = "b"
GOOD = bundle(PLACES, busy_watts={FAVOURED: 200})
MODEL = ThermalModel.path("default")
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"

BRISK = "--renew-seconds=1"
_POD_CORES = 0.005
_POD_PAUSE_SECONDS = 0.1
_PODS_PER_FURTHER_PAUSE = 30
"""Arrivals slow down and never stop, so that a long test does not fill the nodes."""


async def probe(component, path):
    """The status and the text."""
    async with aiohttp.request("GET", f"{component.health_url}{path}") as reply:
        return reply.status, await reply.text()


class Site:
    def __init__(self, lab):
        self.lab = lab
        self.store = HistoryStore(lab.history_folder, keep_seconds=72 * 3600)
        self._numbers = itertools.count()
        self._history = set()
        self._read_at = 0

    @property
    def programs(self):
        return self.extender, self.operator

    async def build(self):
        await self.lab.add_nodes(PLACES)
        await self.read(a=20, b=20, c=20, d=20)
        self.version = await store_bundle(self.lab.api, NAMESPACE, GOOD, datetime.now(UTC))
        named = Metadata(name="default")
        await self.lab.create(
            *(kind(metadata=named).to_object() for kind in (ThermalModel, CoolingZone))
        )
        await self.publish(self.version)
        self.store.prepare()
        past = [(each.node, Reading(time.time() - 7200, 20.0)) for each in PLACES]
        self.store.add(past, time.time())
        self._history = self.history()

    async def start(self, *operator_args):
        await self.launch(*operator_args)
        await self.is_well()

    async def launch(self, *operator_args):
        self.extender, self.operator, self.scheduler = await asyncio.gather(
            self.lab.start_extender(BRISK),
            self.lab.start_operator(BRISK, "--collect-interval-seconds=0.5", *operator_args),
            self.lab.start_scheduler(),
        )

    async def read(self, at=None, **inlets):
        if at is None:
            # Times are stored in whole seconds, and a reading replaces another of the same time.
            await self.lab.wait_for(lambda: time.time() >= self._read_at + 1, "the next second")
            at = self._read_at = int(time.time())
        await self.lab.write_telemetry(
            {node: Reading(at, inlet, cpu_utilization=0.0) for node, inlet in inlets.items()}
        )

    async def publish(self, current, *earlier):
        """As of a run that has just ended, so that no training is due."""
        status = ThermalModelStatus(
            current=current,
            earlier=earlier,
            last_attempt_at=datetime.now(UTC),
            last_attempt_inputs=TrainingInputs(topology_fingerprint=fingerprint(PLACES)),
        )
        written = status.model_dump(mode="json", exclude_none=True, exclude={"conditions"})
        await self.lab.api.patch(f"{MODEL}/status", {"status": written})

    def history(self):
        nodes = [each.node for each in PLACES]
        return {row for rows in self.store.read(nodes, time.time()) for row in rows}

    async def stored_versions(self):
        label = "coldaisle.dev/model-version"
        chunks = await self.lab.api.items(CONFIG_MAPS, labelSelector=label)
        return {chunk["metadata"]["labels"][label] for chunk in chunks}

    async def place(self, cores=0.1):
        """The node that a new pod is bound to."""
        name = f"pod-{next(self._numbers)}"
        await self.lab.create(objects.pod(name, cores))
        return await self.lab.wait_for(lambda: self.lab.bindings().get(name), f"{name} to be bound")

    @asynccontextmanager
    async def burst(self):
        """Pods arrive all through the block, and each must be bound by its end."""
        names, is_over = [], asyncio.Event()

        async def arrive():
            while not is_over.is_set():
                name = f"pod-{next(self._numbers)}"
                with suppress(ApiError):  # The API server may be down on purpose.
                    await self.lab.create(objects.pod(name, _POD_CORES))
                    names.append(name)
                await asyncio.sleep(_POD_PAUSE_SECONDS * (1 + len(names) / _PODS_PER_FURTHER_PAUSE))

        arriving = asyncio.create_task(arrive())
        try:
            await self.lab.wait_for(lambda: len(names) >= 3, "the burst to begin")
            yield names
        finally:
            is_over.set()
            await arriving
        await self.lab.wait_for(
            lambda: self.lab.bindings().keys() >= set(names), "every pod to bind"
        )

    async def shows(self, component, name, value, **labels):
        await wait_for_metric(self.lab, component, f"coldaisle_{name}", value, **labels)

    async def grows(self, component, name, **labels):
        before = await metric(component, f"coldaisle_{name}", **labels) or 0

        async def has_grown():
            return (await metric(component, f"coldaisle_{name}", **labels) or 0) > before

        await self.lab.wait_for(has_grown, f"{name}{labels} to grow")

    async def says(self, component, *problems):
        """Wait until /readyz names each problem. None of them is a reason for a restart."""

        async def is_named():
            status, text = await probe(component, "/readyz")
            return status == 503 and all(each in text for each in problems)

        await self.lab.wait_for(is_named, f"{component.process.name} to report {problems}")
        assert await probe(component, "/healthz") == (200, "ok")

    async def zone_where(self, holds):
        return await wait_for_object(self.lab, CoolingZone, "default", lambda z: holds(z.status))

    async def is_well(self):
        """Nothing is lost, nothing is reported, and the model places pods."""
        for each in self.programs:
            await self.lab.workspace.wait_until_ok(f"{each.health_url}/readyz")
            assert await probe(each, "/healthz") == (200, "ok")
        for kind in ("nodes", "pods", "nodetelemetries", "coolingzones", "thermalmodels"):
            await self.shows(self.extender, "extender_watch_up", 1, resource=kind)
            await self.shows(self.operator, "watch_up", 1, resource=kind)
        await self.shows(self.operator, "extenders_ready", 1)
        await self.shows(self.operator, "bypassed", 0)

        version = self.version.version
        await self.shows(self.extender, "extender_model_info", 1, zone="default", version=version)
        assert ThermalModel.model_validate(await self.lab.api.get(MODEL)).in_use.version == version
        assert await fetch_bundle(self.lab.api, self.version)
        assert await self.place() == FAVOURED

        before, self._history = self._history, self.history()
        assert before <= self._history
