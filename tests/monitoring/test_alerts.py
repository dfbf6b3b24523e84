"""The chart's alerts and dashboard in a real Prometheus, which scrapes the real programs."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from aiohttp import web

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.resources import (
    CoolingZone,
    Metadata,
    NodePower,
    ThermalModel,
    ThermalModelStatus,
)
from coldaisle_dev.reference.metrics import registries
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location, fingerprint
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.training.schedule import inputs_of
from tests import builders
from tests.e2e.cooling_support import unit_object
from tests.e2e.operator_support import wait_for_value
from tests.monitoring.support import ALERTS, dashboard_queries
from tests.receiver import receiving

SUPPLY = 18
RISES = (0, 0, 0, 1, 1, 4)
QUERIES = {
    "inlet_celsius": "test_inlet",
    "supply_celsius": "test_supply",
    "power_watts": "test_power",
    "cpu_utilization": "test_cpu",
}
QUICK = "--renew-seconds=1"
QUICK_OPERATOR = (
    QUICK,
    "--collect-interval-seconds=1",
    "--drift-interval-seconds=1",
    "--unit-interval-seconds=1",
)
SHADOW_PANEL = "Shadow mode"


class Site:
    """Zones of six nodes, whose readings reach the operator through Prometheus."""

    def __init__(self, lab):
        self.lab, self.inlets, self.dead_bmcs = lab, {}, set()
        self.watts = {}
        self.store = HistoryStore(lab.history_folder, keep_seconds=24 * 3600)
        self.store.prepare()

    async def start(self, **values):
        self.prometheus = await self.lab.start_prometheus()
        await self.prometheus.export(self._scrape)
        rules = {"enabled": True, "overrides": {name: {"for": "0s"} for name in ALERTS}}
        values |= {"prometheus": {"queries": QUERIES}, "monitoring": {"rules": rules}}
        await self.lab.configure(values)

    async def add_zone(self, zone, spec=None, has_model=True):
        rises = {f"{zone}-{number}": kelvin for number, kelvin in enumerate(RISES)}
        places = builders.locations(rises, zone=zone)
        self.inlets |= {node: SUPPLY + kelvin for node, kelvin in rises.items()}
        await self.lab.add_nodes(places)
        bundle = builders.bundle(places, idle_rise=rises) if has_model else None
        await self._add_model(zone, places, bundle)
        if spec is not None:
            policy = ZonePolicy(advice={"valid_seconds": 10}, **spec)
            item = CoolingZone(metadata=Metadata(name=zone), spec=policy)
            await self.lab.create(item.to_object())

    async def add_virtual_machine(self):
        """As a control plane often runs on: it has no rack, and never a reading."""
        place = Location(node="virtual", cpus=1)
        await self.lab.add_nodes([place])
        await self._add_model(place.zone, [place], None)

    async def _add_model(self, zone, places, bundle):
        """As if just trained, so that the operator leaves it as it is."""
        now = datetime.now(UTC)
        version = bundle and await store_bundle(self.lab.api, NAMESPACE, bundle, now)
        spec = {"pinned_version": version and version.version}
        model = ThermalModel(metadata=Metadata(name=zone), spec=spec)
        inputs = inputs_of(model, fingerprint(places))
        status = ThermalModelStatus(
            current=version, last_attempt_at=now, last_attempt_inputs=inputs
        )
        await self.lab.create(model.to_object())
        body = {"status": status.model_dump(mode="json", exclude_none=True)}
        await self.lab.api.patch(f"{ThermalModel.path(zone)}/status", body)

    def record(self, zone, minutes=range(120)):
        """A test cannot wait that long, so it stores them as the inlets are now."""
        end = time.time() // 60 * 60
        readings = [
            (node, Reading(end - 60 * minute, inlet, SUPPLY, builders.IDLE_WATTS, 0))
            for node, inlet in self.inlets.items()
            for minute in minutes
            if node.startswith(zone)
        ]
        self.store.add(readings, time.time())

    def _scrape(self):
        lines = []
        for node, inlet in self.inlets.items():
            values = {"cpu": 0}
            if node not in self.dead_bmcs:
                watts = self.watts.get(node, builders.IDLE_WATTS)
                values |= {"inlet": inlet, "supply": SUPPLY, "power": watts}
            lines += (f'test_{name}{{node="{node}"}} {value}' for name, value in values.items())
        return "\n".join(lines)

    async def monitor(self, *components):
        rules = self.lab.chart.find("PrometheusRule", "rules")["spec"]
        await self.prometheus.monitor([each.health_url for each in components], rules)

    async def until(self, promql):
        return await self.lab.wait_for(lambda: self.prometheus.query(promql), promql)

    async def told(self, alert):
        async def description():
            async with aiohttp.request("GET", f"{self.prometheus.url}/api/v1/alerts") as reply:
                alerts = (await reply.json())["data"]["alerts"]
            return [e["annotations"] for e in alerts if e["labels"]["alertname"] == alert]

        (found,) = await self.lab.wait_for(description, f"{alert} to fire")
        return found["description"]

    async def until_only(self, alerts, among=""):
        """One scrape that times out ends every alert for a moment, so no single look will do."""

        async def firing():
            found = await self.prometheus.query(f'ALERTS{{alertstate="firing",{among}}}')
            return {(e["metric"]["alertname"], e["metric"].get("zone")) for e in found}

        await wait_for_value(self.lab, firing, alerts, "the firing alerts")

    async def until_quiet(self):
        """The rules have run, for the last three seconds, and raised nothing."""
        evaluated = "count_over_time(zone:coldaisle_advice_expiry_timestamp_seconds:last[1m]) > 3"
        await self.until(f"{evaluated} unless on () count_over_time(ALERTS[3s])")

    async def ever(self, promql):
        """The labels of each series that has had a number during the test."""
        found = await self.prometheus.query(f"count_over_time((({promql}) > -Inf)[5m:1s])")
        return [each["metric"] for each in found]

    async def until_panel(self, title, value):
        (promql,) = (query for name, query in dashboard_queries(".*") if name == title)

        async def shown():
            return [float(each["value"][1]) for each in await self.prometheus.query(promql)]

        await wait_for_value(self.lab, shown, [value], f"the panel {title}")


async def bind_without_asking(lab, node):
    """As a scheduler does whose configuration lacks the extender."""
    await lab.create(objects.pod("unasked", cores=0.1, nodeSelector={"no": "such-node"}))
    binding = {"metadata": {"name": "unasked"}, "target": {"name": node}}
    await lab.api.create(f"{objects.PODS}/unasked/binding", binding)


async def strand(lab, node):
    """As if it had been stopped, by an operator that has since lost its rights."""
    spec = {"bare_metal_host": {"namespace": "metal3", "name": node}}
    await lab.create(NodePower(metadata={"name": node}, spec=spec).to_object())
    stopped = {"state": "Stopped", "reason": "ShutDown"}
    await lab.api.patch(f"{NodePower.path(node)}/status", {"status": stopped})


@pytest.fixture
async def cooler():
    emulator = ModbusEmulator(SimulatedUnit(SUPPLY), 0.1)
    await emulator.start()
    yield emulator
    await emulator.close()


async def test_each_alert_waits_for_its_cause_and_each_panel_has_data(lab, cooler, tmp_path):
    site = Site(lab)
    lately = datetime.now(UTC) - timedelta(hours=2)
    advised = ("failing", "silent", "blind", "drifting", "steady")
    await asyncio.gather(
        *(site.add_zone(zone, spec={"cooling": {"plant": "Paper"}}) for zone in advised),
        site.add_zone("paused", spec={"paused": True, "verify": {"changed_at": lately}}),
        site.add_zone(
            "untrained", spec={"rack_power_caps_watts": {"untrained-0": 150}}, has_model=False
        ),
        site.add_zone("packed", spec={"consolidate": True, "power": {}}, has_model=False),
        site.add_zone("hot", has_model=False),
        site.add_virtual_machine(),
    )
    site.record("drifting")
    site.record("paused", minutes=range(0, 18 * 60, 5))
    await lab.create(unit_object("cooler", cooler.spec("hot", "Control")))
    await site.start()

    async with receiving(tmp_path) as receiver:
        operator, leader, standby, _ = await asyncio.gather(
            lab.start_operator(*QUICK_OPERATOR, f"--webhook-dir={tmp_path}"),
            lab.start_extender(QUICK),
            lab.start_extender(QUICK, "--name=standby", replica=lab.add_replica("standby-")),
            lab.start_scheduler(),
        )
        await site.monitor(operator, leader, standby)

        await site.until("coldaisle_extenders_ready == 1 and coldaisle_extenders_standing_by == 1")
        await site.until("count(coldaisle_extender_build_info) == 2")
        for count in (1, 2):
            await lab.create(objects.pod(f"pod-{count}", cores=0.1))
            await site.until(f"sum(coldaisle_extender_decisions_total) >= {count}")
        await site.until(f"count(coldaisle_advice_supply_celsius) == {len(advised)}")
        await site.until('coldaisle_drifted_inlets{zone="drifting"} == 0')
        await site.until("coldaisle_zone_saved_kwh")
        await site.until_quiet()
        await site.until_panel("Placement", 1)

        site.inlets["hot-5"] = 28
        site.inlets |= {f"failing-{n}": SUPPLY + 4 + kelvin for n, kelvin in enumerate(RISES)}
        site.dead_bmcs = {"silent-0", "silent-1", "blind-5", "steady-0"}
        site.watts["untrained-0"] = 200
        site.inlets["drifting-0"] += 3
        site.record("drifting")
        of_the_air = {
            ("ColdaisleHotInlet", "hot"),
            ("ColdaisleCoolingIncident", "failing"),
            ("ColdaisleStaleReadings", "silent"),
            ("ColdaisleStaleReadings", "blind"),
            ("ColdaisleModelDrift", "drifting"),
            ("ColdaisleRackOverPowerCap", "untrained"),
        }
        bypassed = ("ColdaisleExtenderBypassed", None)
        with leader.process.frozen():
            await site.until_only({*of_the_air, bypassed})
            await site.until("coldaisle_extenders_standing_by == 1")
            await site.until_panel("Placement", 0)
        await site.until('absent(ALERTS{alertname="ColdaisleExtenderBypassed"})')
        assert "racks include: failing-0 failing-1" in await site.told("ColdaisleCoolingIncident")

        await bind_without_asking(lab, "steady-1")
        receiver.refusal = lambda: web.Response(status=503)
        await strand(lab, "packed-0")
        cooler.unit.set_point_celsius = 16
        of_the_rest = {
            bypassed,
            ("ColdaisleWebhookFailing", None),
            ("ColdaisleNodePowerFailed", None),
            ("ColdaisleCoolingUnitNotReady", "hot"),
        }
        await site.until_only(of_the_air | of_the_rest)
        await site.until("coldaisle_extenders_ready == 1")

        operator.process.kill()
        # One zone's advice was withdrawn. The failing one's asks for colder air, and stayed.
        expired = {("ColdaisleAdviceExpired", zone) for zone in advised if zone != "silent"}
        await site.until('ALERTS{alertname="ColdaisleOperatorDown",alertstate="firing"}')
        await site.until_only(expired, among='zone!=""')

    series = await site.prometheus.query('count_over_time(ALERTS{alertstate="firing"}[5m])')
    fired = [each["metric"] for each in series]
    assert {each["alertname"] for each in fired} == ALERTS.keys()
    assert {each["namespace"] for each in fired} == {NAMESPACE}

    queries = [each for each in dashboard_queries(".*") if each[0] != SHADOW_PANEL]
    assert [each for each in queries if not await site.ever(each[1])] == []
    for title, promql in dashboard_queries("(steady|failing)"):
        zones = {labels.get("zone") for labels in await site.ever(promql)}
        assert zones <= {"steady", "failing", None}, title


async def test_shadow_mode_raises_nothing_and_exports_only_what_the_reference_lists(lab):
    site = Site(lab)
    await site.add_zone("hall", spec={})
    await site.start(shadow=True)
    operator, extender, _ = await asyncio.gather(
        lab.start_operator(*QUICK_OPERATOR), lab.start_extender(QUICK), lab.start_scheduler()
    )
    await site.monitor(operator, extender)

    await site.until("coldaisle_extenders_ready == 0 and on () coldaisle_shadow_pods_total")
    await lab.create(objects.pod("watched"))
    await site.until("sum(coldaisle_shadow_pods_total) == 1")
    await site.until_quiet()
    await site.until_panel("Placement", 2)
    assert await site.ever(f"{dict(dashboard_queries('.*'))[SHADOW_PANEL]} > 0")

    listed = {
        f"{each.name}{suffix}"
        for registry in registries().values()
        for each in registry.definitions
        for suffix in (("_bucket", "_count", "_sum") if each.type == "histogram" else ("",))
    }
    scraped = await site.prometheus.query(
        '{job="coldaisle", __name__!~"up|(process|scrape)_.+|ALERTS.*|zone:.+"}'
    )
    assert {each["metric"]["__name__"] for each in scraped} - listed == set()
