"""The real operator with two units in one room, whose air takes a second to follow."""

import asyncio
import csv
import time

import numpy as np
from typer.testing import CliRunner

from coldaisle.main import app
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.cooling.bacnet import BacnetEmulator
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.telemetry.zone_history import load_history
from tests.builders import locations
from tests.e2e.cooling_support import QUICK, cooled_zones
from tests.e2e.operator_support import conditions, wait_for_metric, wait_for_object

SHARES = np.array([[0.9, 0.1], [0.9, 0.1], [0.1, 0.9]])
"""The last inlet is the hot one."""


async def test_units_get_their_own_set_points_and_one_that_fails_is_named(lab):
    far, near = ModbusEmulator(SimulatedUnit(), 0.1), BacnetEmulator(SimulatedUnit())
    async with cooled_zones(lab, {"hall": [far, near]}, 1, SHARES) as zones:
        hall = zones["hall"]
        await hall.add_units()
        operator = await lab.start_operator(*QUICK)

        def are_apart():
            return far.unit.set_point_celsius - near.unit.set_point_celsius >= 1

        await lab.wait_for(are_apart, "the far unit to run warmer")
        zone = await hall.zone_where(
            lambda z: z.status.advice and z.status.advice.unit_supply_celsius
        )
        assert zone.status.advice.unit_supply_celsius.keys() == {"hall-0", "hall-1"}
        assert hall.hottest < 25

        far.unit.has_failed, hall.load = True, 0.6
        zone = await hall.zone_where(lambda z: z.status.failed_units == ("hall-0",))

        incident = conditions(zone)["CoolingIncident"]
        assert (incident.reason, "Failed: hall-0." in incident.message) == ("UnitFailed", True)
        assert zone.standstill is None

        async def is_announced():
            events = await lab.api.items("/api/v1/events", fieldSelector="reason=CoolingIncident")
            return any("Failed: hall-0." in each["message"] for each in events)

        await lab.wait_for(is_announced, "an Event that names the unit")
        await wait_for_metric(
            lab, operator, "coldaisle_cooling_incident_unit_info", 1, zone="hall", unit="hall-0"
        )


async def test_prometheus_carries_each_units_air_to_the_zone_the_history_and_an_export(lab):
    await lab.add_nodes(places := locations("ab"))
    await lab.create(CoolingZone(metadata=Metadata(name="default")).to_object())
    server = await lab.start_prometheus()
    inlets = (f'ipmi_temperature_celsius{{node="{node}",name="Inlet Temp"}} 21' for node in "ab")
    page = "\n".join((*inlets, 'crah_celsius{unit="east"} 16', 'crah_celsius{unit="west"} 18'))
    await server.export(lambda: page)
    query = "--query=supply_celsius=crah_celsius"
    await lab.start_operator(*QUICK, query)

    def has_units(zone):
        return zone.status.advice_memory and zone.status.advice_memory.units

    zone = await wait_for_object(lab, CoolingZone, "default", has_units)
    assert zone.status.advice_memory.unit_supply_celsius(0) == {"east": 16, "west": 18}

    source = Source(server.url, queries={"supply_celsius": "crah_celsius"})
    settings = TelemetrySettings(
        source=source, history_dir=lab.history_folder, history_hours=0.01, history_step_seconds=1
    )
    history = load_history(settings, places, [Machine(e.node, e.zone) for e in places], time.time())
    assert {u: c[-1] for u, c in history.unit_supply_celsius.items()} == {"east": 16, "west": 18}

    command = ["export", f"--prometheus={server.url}", "--since=30s", "--step-seconds=1", query]
    exported = await asyncio.to_thread(CliRunner().invoke, app, command)
    *_, last = csv.DictReader(exported.stdout.splitlines())
    supplies = {name: float(last[name]) for name in last if name.startswith("supply")}
    assert supplies == {"supply_celsius": 17, "supply_celsius:east": 16, "supply_celsius:west": 18}
