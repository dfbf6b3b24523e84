"""CoolingUnits with only the usual fields, which come, go and are renamed under the operator."""

import asyncio
from contextlib import suppress

from coldaisle_cluster.api.client import ApiError, unless_absent
from coldaisle_cluster.chart import chart_crd
from coldaisle_cluster.resources import CoolingUnit, CoolingZone
from coldaisle_lab.cooling.modbus import FIRST_ADDRESS, ModbusEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from tests.e2e.cooling_support import QUICK, cooled_zones, unit_object
from tests.e2e.operator_support import conditions, has_reason, wait_for_object
from tests.e2e.plugin_support import plugin

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CRD = f"{CRDS}/coolingunits.coldaisle.dev"


def modbus():
    return ModbusEmulator(SimulatedUnit(), 0.1)


async def add(lab, name, zone, emulator):
    register = {"deviceId": 1, "address": FIRST_ADDRESS, "scale": 0.1}
    connection = {"host": "127.0.0.1", "port": emulator.port, **register}
    await lab.create(unit_object(name, {"zone": zone, "mode": "Control", "modbus": connection}))


async def says(lab, name, words):
    def holds(unit):
        return words in getattr(conditions(unit).get("Ready"), "message", "")

    return await wait_for_object(lab, CoolingUnit, name, holds)


async def renamed(zone, emulator):
    """As by a GitOps tool, which creates before it prunes."""
    await add(zone.lab, "renamed-0", zone.name, emulator)
    await zone.until("Controlling", 18.5)
    await add(zone.lab, "a-new-name", zone.name, emulator)
    await says(zone.lab, "a-new-name", "renamed-0 controls the same set point")

    await zone.lab.api.delete(zone.path())

    new = await wait_for_object(
        zone.lab, CoolingUnit, "a-new-name", has_reason("Ready", "Controlling")
    )
    assert (new.status.memory.first_celsius, emulator.unit.writes[:2]) == (18, [18.5, 18])


async def replaced(zone, dead, new):
    """A unit dies before its restore, is given up, and another takes its name."""
    await zone.change(maxSupplyCelsius=17)
    await add(zone.lab, "replaced-0", zone.name, dead)
    await zone.until("Controlling", 17)
    dead.unit.is_silent = True
    await zone.until("Unreachable", None)
    await zone.lab.api.delete(zone.path())
    await zone.lab.api.patch(zone.path(), {"metadata": {"finalizers": None}})

    await add(zone.lab, "replaced-0", zone.name, new)

    await zone.until("Controlling", 17)
    assert new.unit.set_point_celsius == 17


async def without_a_cooling_zone(zone, emulator):
    await add(zone.lab, "astray", "elsewhere", emulator)
    await says(zone.lab, "astray", "no advice without a CoolingZone elsewhere")


async def install_crd(lab):
    async def is_served():
        with suppress(ApiError):  # It exists, or the old one is still being deleted.
            await lab.api.create(CRDS, chart_crd(CoolingUnit.plural))
        return await unless_absent(lab.api.get(CoolingUnit.path()))

    await lab.wait_for(is_served, "CoolingUnits to be served")


async def test_the_operator_needs_no_crd_for_units_and_follows_those_that_come_later(lab):
    async def is_gone():
        return not (await lab.find(CRD) or await lab.find(CoolingUnit.path()))

    stories = {
        "renamed": (renamed, modbus()),
        "replaced": (replaced, modbus(), modbus()),
        "astray": (without_a_cooling_zone, modbus()),
    }
    async with cooled_zones(lab, {name: each[1:] for name, each in stories.items()}) as zones:
        await lab.api.delete(CRD)
        try:
            await lab.wait_for(is_gone, "the CRD to go")
            operator = await lab.start_operator(*QUICK, "--train-retry-seconds=3600")
            await wait_for_object(lab, CoolingZone, "renamed", lambda zone: zone.status.nodes)
            done = await plugin(lab, "restore-cooling", "--all")
            assert (done.returncode, done.stdout) == (0, "There is no CoolingUnit.\n")
            report = (await plugin(lab, "doctor", "-o", "json")).stdout
            assert "The rest of Coldaisle works." in report
            assert "There is no CoolingUnit." in report
        finally:
            await install_crd(lab)

        async with asyncio.TaskGroup() as tasks:
            for name, (story, *emulators) in stories.items():
                tasks.create_task(story(zones[name], *emulators))
        await lab.wait_for(
            lambda: "replaced-0 is NOT back at 18" in operator.process.log(), "the last try to end"
        )
