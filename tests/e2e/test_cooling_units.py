"""The real operator against each protocol's emulator. Each story has a zone to itself."""

import asyncio
import time

import numpy as np
import pytest

from coldaisle_cluster.api.client import ApiError, connect
from coldaisle_cluster.resources import CoolingUnit, NodeTelemetry
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER, RESUME_ANNOTATION
from coldaisle_lab.cluster.chart import path_of
from coldaisle_lab.cooling.bacnet import BacnetEmulator
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.snmp import SECRET, SnmpEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.history_store import COLUMNS, HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.telemetry.zone_history import load_history
from tests.builders import locations
from tests.e2e.cooling_support import QUICK, cooled_zones, unit_object
from tests.e2e.operator_support import (
    conditions,
    has_reason,
    metric,
    wait_for_metric,
    wait_for_object,
)
from tests.e2e.plugin_support import plugin


def modbus(**traits):
    return ModbusEmulator(SimulatedUnit(**traits), 0.1)


def message(unit):
    return conditions(unit)["Ready"].message


async def observed_controlled_and_released(zone, emulator):
    unit = emulator.unit
    await zone.add_units("Observe")
    status = (await zone.until("Observing", 18)).status
    assert (status.supply_celsius, status.fan_speed, status.power_watts) == (18, 0.6, 2500)
    advised = await zone.zone_where(lambda z: z.status.advice and z.status.supply_celsius == 18)
    assert (advised.status.advice.supply_celsius, unit.writes, unit.heartbeat) == (18.5, [], 0)

    await zone.set_mode("Control")
    raised = await zone.until("Controlling", 18.5)
    assert (unit.writes, raised.status.memory.first_celsius) == ([18.5], 18)
    assert raised.metadata.finalizers == (RESTORE_FINALIZER,)
    await zone.lab.wait_for(lambda: unit.heartbeat, "the watchdog to be fed")
    with pytest.raises(ApiError, match="must be restored first"):
        await zone.lab.api.patch(zone.path(), {"spec": {"temperatureUnit": "Fahrenheit"}})

    await zone.set_mode("Observe")
    await zone.unit_where(lambda u: u.status.state == "Observing" and not u.metadata.finalizers)
    assert (unit.set_point_celsius, unit.writes) == (18, [18.5, 18])
    await zone.event("SetPointRestored")


async def withdrawn(zone, emulator):
    await zone.add_units()
    await zone.until("Controlling", 18.5)
    await zone.change(paused=True)
    await zone.until("Controlling", 18)
    assert (emulator.unit.set_point_celsius, emulator.commands) == (18, {})


async def timeouts(zone, silent, other):
    await zone.add_units("Observe")
    await zone.until("Observing", 18)
    silent.unit.is_silent = True
    assert "does not answer" in message(await zone.until("Unreachable", None))
    await zone.set_mode("Control", 1)
    await zone.zone_where(has_reason("SupplyAdvised", "UnitNotReady"))
    assert (other.unit.writes, (await zone.event("Unreachable"))["type"]) == ([], "Warning")

    silent.unit.is_silent = False
    await zone.until("Controlling", 18.5, number=1)


async def failed_write(zone, emulator):
    await zone.add_units()
    why = (
        "exception 4" if emulator.unit.refuses_writes else "acknowledged, and the unit reads 18 °C"
    )
    assert why in message(await zone.until("WriteFailed", 18))
    emulator.unit.refuses_writes = emulator.unit.ignores_writes = False
    await zone.until("Controlling", 18.5)


async def higher_priority(zone, emulator):
    await zone.add_units()
    await zone.until("Controlling", 18.5)
    emulator.command(8, 17.5)
    await zone.unit_where(lambda u: u.status.state == "Overridden" and not u.metadata.finalizers)
    assert (emulator.commands, emulator.unit.writes) == ({8: 17.5}, [18.5])


async def person_at_the_panel(zone, emulator):
    await zone.add_units()
    await zone.until("Controlling", 18.5)
    emulator.unit.set_point_celsius = 19.5
    assert RESUME_ANNOTATION in message(await zone.until("Overridden", 19.5))
    await zone.change(maxSupplyCelsius=17)
    await zone.zone_where(lambda z: z.status.advice and z.status.advice.supply_celsius == 17)
    assert (emulator.unit.writes, (await zone.event("Overridden"))["type"]) == ([18.5], "Warning")

    await zone.lab.api.patch(zone.path(), {"metadata": {"annotations": {RESUME_ANNOTATION: "1"}}})
    assert (await zone.until("Controlling", 17)).status.memory.first_celsius == 19.5


async def restart(zone, emulator):
    await zone.change(maxSupplyCelsius=17)
    await zone.add_units()
    await zone.until("Controlling", 17)
    await emulator.close()
    await zone.until("Unreachable", None)
    emulator.unit.restart()
    await emulator.start()
    await zone.until("Controlling", 17)
    assert emulator.unit.writes == [17, 17]


async def wrong_scale(zone, emulator):
    await zone.add_units(modbus={"scale": 1})
    assert "decodes to 180 °C" in message(await zone.until("Implausible", 180))
    await zone.zone_where(lambda z: z.status.advice)
    assert emulator.unit.writes == []


async def missing_secret(zone, emulator):
    await zone.add_units(snmp={"secretName": "another"})
    assert "another may not be read" in message(await zone.until("Unreachable", None))


async def test_units_are_read_set_and_restored_through_every_fault(lab):
    guarded = {"watchdog_seconds": 120}
    stories = {
        "modbus": (observed_controlled_and_released, modbus(**guarded)),
        "bacnet": (observed_controlled_and_released, BacnetEmulator(SimulatedUnit(**guarded))),
        "snmp": (observed_controlled_and_released, SnmpEmulator(SimulatedUnit(**guarded), "v3")),
        "withdrawn": (withdrawn, BacnetEmulator(SimulatedUnit(), "following", is_fahrenheit=True)),
        "timeouts": (timeouts, modbus(), modbus()),
        "refused": (failed_write, modbus(refuses_writes=True)),
        "ignored": (failed_write, SnmpEmulator(SimulatedUnit(ignores_writes=True))),
        "priority": (higher_priority, BacnetEmulator(SimulatedUnit())),
        "person": (person_at_the_panel, modbus()),
        "restart": (restart, SnmpEmulator(SimulatedUnit(), "v3")),
        "scale": (wrong_scale, modbus()),
        "secret": (missing_secret, SnmpEmulator(SimulatedUnit())),
    }
    async with cooled_zones(lab, {name: each[1:] for name, each in stories.items()}) as zones:
        operator = await lab.start_operator(*QUICK)
        async with asyncio.TaskGroup() as tasks:
            for name, (story, *emulators) in stories.items():
                tasks.create_task(story(zones[name], *emulators))

        labels = {"zone": "scale", "unit": "scale-0", "state": "Implausible"}
        await wait_for_metric(lab, operator, "coldaisle_cooling_unit_state_info", 1, **labels)
        writes = "coldaisle_cooling_unit_writes_total"
        assert await metric(operator, writes, unit="modbus-0", result="ok") == 2

        zones["scale"].load = 0.1

        def recorded():
            batches = HistoryStore(lab.history_folder, 3600).read(["scale-a"], time.time())
            rows = (dict(zip(COLUMNS, row, strict=True)) for batch in batches for row in batch)
            return next((row for row in rows if row["cpu_utilization"]), None)

        row = await lab.wait_for(recorded, "the history to have a new reading")
        assert (row["supply_celsius"], row["cooling_fan_speed"], row["cooling_watts"]) == (
            18,
            0.6,
            2500,
        )

    shown = [await lab.api.items(path) for path in (CoolingUnit.path(), "/api/v1/events")]
    assert not any(text in f"{shown}{operator.process.log()}" for text in SECRET.values())


async def test_a_killed_operator_leaves_safe_air_and_its_successor_restores(lab):
    bare, guarded, deleted = modbus(), modbus(watchdog_seconds=8), SnmpEmulator(SimulatedUnit())
    emulators = {"bare": [bare], "guarded": [guarded], "deleted": [deleted]}
    async with cooled_zones(lab, emulators, lag_seconds=1) as zones:
        operator = await lab.start_operator(*QUICK)
        for zone in zones.values():
            await zone.add_units()
        await zones["bare"].zone_where(has_reason("SupplyAdvised", "AtLimit"))
        for zone in zones.values():
            await zone.unit_where(lambda unit: (unit.status.set_point_celsius or 0) > 18.7)

        operator.process.kill()
        zones["bare"].load = zones["guarded"].load = 1.0
        await lab.api.delete(zones["deleted"].path())
        await lab.wait_for(lambda: guarded.unit.set_point_celsius == 18, "the watchdog")
        assert bare.unit.set_point_celsius > 18.7
        assert 25.5 < zones["bare"].hottest < 27
        assert zones["guarded"].hottest < 27

        operator.process.start()

        async def is_gone():
            return await lab.find(zones["deleted"].path()) is None

        await lab.wait_for(is_gone, "the deletion to finish")
        assert deleted.unit.set_point_celsius == 18
        await zones["guarded"].until("Controlling", 18)
        # Full load leaves the margin only at 18 °C.
        await zones["bare"].unit_where(lambda unit: unit.status.set_point_celsius <= 18)
        assert await operator.process.stop() == 0
        assert bare.unit.set_point_celsius == 18


async def test_an_operator_that_has_lost_its_rights_still_restores_as_it_stops(lab):
    """An uninstall takes the roles away while the pod is being stopped."""
    units = [modbus(), BacnetEmulator(SimulatedUnit()), SnmpEmulator(SimulatedUnit(), "v3")]
    async with cooled_zones(lab, {"hall": units}) as zones:
        await zones["hall"].add_units()
        operator = await lab.start_operator(*QUICK)
        for number in range(3):
            await zones["hall"].until("Controlling", 18.5, number)

        for kind in ("ClusterRoleBinding", "RoleBinding"):
            await lab.api.delete(path_of(lab.chart.find(kind, "operator")))
        async with connect(await lab.kubeconfig_of("operator")) as api:

            async def is_refused():
                return not await api.is_allowed(verb="list", resource="nodes")

            await lab.wait_for(is_refused, "the API server to take the rights away")
        assert await operator.process.stop() == 0

        assert [each.unit.set_point_celsius for each in units] == [18, 18, 18]
        assert units[1].commands == {}

        # It could not say so, and has left its finalizers.
        assert (await plugin(lab, "restore-cooling", "--all")).returncode == 0
        for number in range(3):
            assert not (await zones["hall"].until("Observing", 18, number)).is_held
        assert [each.unit.writes for each in units] == [[18.5, 18]] * 3


async def test_the_uninstall_hook_restores_what_a_killed_operator_left(lab):
    policy = {"enabled": True, "coolingUnits": {"udpPorts": [161]}}
    await lab.configure({"coolingUnits": {"restoreInJob": True}, "networkPolicy": policy})
    hook = lab.chart.find("Job", "restore-cooling")
    pod, rules = (
        hook["spec"]["template"],
        lab.chart.find("NetworkPolicy", "restore-cooling")["spec"],
    )
    assert hook["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete"
    assert rules["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert {"ports": [{"protocol": "UDP", "port": 161}]} in rules["egress"]
    assert (
        pod["spec"]["serviceAccountName"]
        == lab.chart.pod_of("operator")["spec"]["serviceAccountName"]
    )

    emulator = SnmpEmulator(SimulatedUnit())
    async with cooled_zones(lab, {"hall": [emulator]}) as zones:
        await zones["hall"].add_units()
        operator = await lab.start_operator(*QUICK)
        await zones["hall"].until("Controlling", 18.5)
        operator.process.kill()

        arguments = pod["spec"]["containers"][0]["args"]
        done = await plugin(lab, *arguments, kubeconfig=await lab.kubeconfig_of("operator"))

        assert (done.returncode, done.stdout) == (0, "hall-0 is released.\n"), done.stderr
        assert emulator.unit.writes == [18.5, 18]
        assert not (await zones["hall"].until("Observing", 18)).is_held


async def test_in_shadow_mode_a_unit_is_only_read_and_fills_in_for_prometheus(lab):
    await lab.configure({"shadow": True})
    await lab.add_nodes(places := locations("ab"))
    server = await lab.start_prometheus()
    inlets = (f'ipmi_temperature_celsius{{node="{node}",name="Inlet Temp"}} 21' for node in "ab")
    page = "\n".join((*inlets, "plant_watts 9000"))
    await server.export(lambda: page)
    settings = TelemetrySettings(
        source=Source(server.url),
        history_dir=lab.history_folder,
        history_hours=0.1,
        history_step_seconds=1,
    )
    machines = [Machine(each.node, each.zone) for each in places]

    def latest_supply():
        history = load_history(settings, places, machines, time.time())
        is_queried = len(history.times) > 3
        return is_queried and np.nan_to_num(history.zone_series("supply_celsius")[-1])

    emulator = modbus(watchdog_seconds=120)
    await emulator.start()
    try:
        await lab.create(unit_object("cooler", emulator.spec("default", "Control")))
        await lab.start_operator(*QUICK, "--query=cooling_watts=plant_watts")
        written = await wait_for_object(lab, NodeTelemetry, "a", lambda t: t.status.supply_celsius)
        await wait_for_object(lab, CoolingUnit, "cooler", has_reason("Ready", "Observing"))
        # In a thread, since this event loop must go on answering for the unit and the exporter.
        in_history = await lab.wait_for(
            lambda: asyncio.to_thread(latest_supply), "Prometheus' history to get the supply air"
        )
    finally:
        await emulator.close()
    assert (written.status.supply_celsius, written.status.cooling_watts) == (18, 9000)
    assert (in_history, emulator.unit.heartbeat) == (18, 0)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({}, "exactly one of"),
        ({"modbus": {"host": "a"}}, "needs an address"),
        ({"modbus": {"host": "a", "address": 1, "deviceId": 0}}, "deviceId"),
        ({"modbus": {"host": "a"}, "profile": "APCInRowRC"}, "needs snmp"),
        (
            {"modbus": {"host": "a", "address": 1}, "points": {"power": {"oid": "1.3.6.1"}}},
            "need an address",
        ),
        ({"bacnet": {"host": "a", "objectId": "analog-value,1", "priority": 1}}, "priority"),
        ({"snmp": {"host": "a", "secretName": "s"}}, "needs an oid"),
        ({"snmp": {"host": "a", "secretName": "s"}, "profile": "StulzWIB8000"}, "needs snmp.index"),
    ],
)
async def test_the_api_server_refuses_a_unit_that_cannot_work(control_plane, spec, complaint):
    async with connect(control_plane.kubeconfig) as api:
        with pytest.raises(ApiError, match=complaint):
            await api.create(CoolingUnit.path(), unit_object("wrong", {"zone": "hall"} | spec))
