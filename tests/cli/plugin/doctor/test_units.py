"""The doctor reads emulated units itself, with no operator."""

import time
from contextlib import AsyncExitStack

from coldaisle.plugin.doctor.checks.hall.units import units
from coldaisle.plugin.doctor.diagnosis import BEFORE_UNINSTALL
from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER
from coldaisle_lab.cooling.bacnet import BacnetEmulator
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.snmp import SECRET, SnmpEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from tests.builders import locations, timestamp
from tests.e2e.cooling_support import grant_secret, unit_object


async def started(cleanup, emulator):
    await emulator.start()
    cleanup.push_async_callback(emulator.close)
    return emulator


async def set_status(lab, name, **status):
    await lab.api.patch(f"{CoolingUnit.path(name)}/status", {"status": status})


async def test_each_point_is_shown_decoded_and_each_mistake_is_named(lab, doctor):
    await lab.add_nodes(locations("a"))
    await grant_secret(lab)
    async with AsyncExitStack() as cleanup:
        modbus = await started(cleanup, ModbusEmulator(SimulatedUnit(watchdog_seconds=60), 0.1))
        bacnet = await started(cleanup, BacnetEmulator(SimulatedUnit(), is_fahrenheit=True))
        snmp = await started(cleanup, SnmpEmulator(SimulatedUnit(), "v3"))
        snmp.unit.set_point_celsius = 26
        far = await started(cleanup, SnmpEmulator(SimulatedUnit()))
        specs = {
            "a-right": modbus.spec("default", "Control"),
            "b-twin": modbus.spec("mistyped") | {"points": {"power": {"address": 900}}},
            "c-fahrenheit": bacnet.spec("default") | {"temperatureUnit": "Celsius"},
            "d-return": snmp.spec("default"),
            "e-far": far.spec("default"),
        }
        specs["e-far"]["snmp"]["secretName"] = "absent"
        await lab.create(*(unit_object(name, spec) for name, spec in specs.items()))
        await set_status(lab, "e-far", setPointCelsius=19.5, observedAt=timestamp(time.time()))

        diagnosis = await doctor.diagnosis({"units": units})

    findings = diagnosis.checks[0].findings
    right, twin, _, _, reported = (each for each in findings if each.reason == "UnitPoints")
    assert right.objects == [
        "set point at holding register 22: 18 °C, from 180",
        "supply air at holding register 23: 18 °C, from 180",
        "return air at holding register 24: 28 °C, from 280",
        "fan speed at holding register 25: 60%, from 600",
        "power at holding register 26: 2,500 W, from 2500",
        "watchdog at holding register 27: 0",
    ]
    assert "illegal address" in twin.objects[1]
    assert ("absent does not exist" in reported.message, reported.objects[0][-7:]) == (
        True,
        "19.5 °C",
    )
    reasons = {each.reason: each for each in findings}
    assert "64.4 °C" in reasons["UnitImplausible"].message
    assert "d-return" in reasons["UnitMayRegulateReturn"].message
    assert "a-right" in reasons["UnitWithoutAdvice"].message
    assert "mistyped" in reasons["UnitWithoutZone"].message
    assert reasons["DuplicateUnit"].objects == ["a-right", "b-twin"]
    assert not any(text in diagnosis.model_dump_json() for text in SECRET.values())
    assert modbus.unit.writes == bacnet.unit.writes == snmp.unit.writes == []


async def test_a_unit_that_a_dead_operator_left_raised_is_restored_before_uninstalling(lab, doctor):
    async with AsyncExitStack() as cleanup:
        emulator = await started(cleanup, ModbusEmulator(SimulatedUnit(21), 0.1))
        item = unit_object("crah", emulator.spec("default", "Control"))
        item["metadata"]["finalizers"] = [RESTORE_FINALIZER]
        await lab.create(item)
        await set_status(
            lab, "crah", memory={"firstCelsius": 18, "heldCelsius": 21, "owesRestore": True}
        )

        found = await doctor.findings(checks=BEFORE_UNINSTALL)
        await doctor.paste(*found["UnitsInControl"].commands)

        assert emulator.unit.writes == [18]
        assert await doctor.findings(checks=BEFORE_UNINSTALL) == {}
