"""EnergyPlus as a referee: its two-zone data centre, driven step by step through its API.

`make energyplus` installs the engine with its weather, and the example as Sinergym ships it. The
example's servers gain 7% a kelvin, so they are given curves like those of ASHRAE's class A2, and
its walls are insulated, so that a warm room cannot shed heat through them.
"""

import importlib
import json
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from coldaisle_lab.errors import LabError
from coldaisle_lab.facility.site import STEP_SECONDS, Control, Measured, Trace, times_of
from coldaisle_lab.halls.history import wandering_load
from coldaisle_models.hall.topology import Location

FOLDER = Path(sys.prefix, "energyplus")
CHICAGO = "USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"
SAN_FRANCISCO = "USA_CA_San.Francisco.Intl.AP.724940_TMY3.epw"

Kind = Literal["fixed water", "reset water", "direct expansion", "economiser"]
Json = dict[str, Any]

_EXAMPLE = "sinergym/data/buildings/2ZoneDataCenterHVAC_wEconomizer_CW.epJSON"
_SERVER_METERS = [f"ITE-{part}:InteriorEquipment:Electricity" for part in ("CPU", "Fans", "UPS")]
_COOLING_METERS = [f"{part}:Electricity" for part in ("Cooling", "Fans", "Pumps", "HeatRejection")]
_SIZED_FOR = {"supply": 13.0, "room": 23.0, "water": 7.0, "load": 1.0}
"""The schedules that are driven. The plant is sized for these values, whatever the run."""
_RUN_PERIOD = 3
"""EnergyPlus's number for the kind of simulation that follows a weather file."""
_NODES = 12


@dataclass(frozen=True)
class EnergyPlusSite:
    """Its servers share one load and one inlet. Each node reports a share, with its own noise."""

    kind: Kind
    month: int
    weather: str = CHICAGO
    seed: int = 0

    @property
    def locations(self) -> tuple[Location, ...]:
        return tuple(
            Location(node=f"n{n:02}", zone="hall", rack=f"r{n // 4}", slot=n % 4 + 1, cpus=64)
            for n in range(_NODES)
        )

    def held_at(self, days: int, celsius: float) -> Trace:
        return _held_at(self, days, celsius)

    def run(self, days: int, first_celsius: float, control: Control) -> Trace:
        model = _model(self.kind, date(2025, self.month, 1), days)
        api = _engine().EnergyPlusAPI()
        state = api.state_manager.new_state()
        driver = _Driver(self, api.exchange, model, days, first_celsius, control)
        for variable in driver.variables:
            api.exchange.request_variable(state, *variable)
        api.runtime.set_console_output_status(state, False)
        api.runtime.callback_begin_zone_timestep_before_init_heat_balance(state, driver.actuate)
        api.runtime.callback_end_zone_timestep_after_zone_reporting(state, driver.observe)
        weather = FOLDER / "pyenergyplus/data/weather" / self.weather
        with TemporaryDirectory(prefix="coldaisle-energyplus-") as scratch:
            path = Path(scratch, "in.epJSON")
            path.write_text(json.dumps(model))
            failed = api.runtime.run_energyplus(
                state, ["-w", str(weather), "-d", scratch, str(path)]
            )
            log = Path(scratch, "eplusout.err").read_text()
        api.state_manager.delete_state(state)
        # The engine swallows what a callback raises, which then leaves its step out.
        if failed or len(driver.truth) != len(times_of(days)):
            raise LabError(f"EnergyPlus ran {len(driver.truth)} steps:\n{log[-2000:]}")
        return Trace(*np.array(driver.truth).T)


@cache
def _held_at(site: EnergyPlusSite, days: int, celsius: float) -> Trace:
    return site.run(days, celsius, lambda now, measured: celsius)


def _engine() -> Any:
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    return importlib.import_module("pyenergyplus.api")


class _Driver:
    """The engine's callbacks for one run."""

    def __init__(
        self,
        site: EnergyPlusSite,
        exchange: Any,
        model: Json,
        days: int,
        set_point_celsius: float,
        control: Control,
    ) -> None:
        name, servers = next(iter(model["ElectricEquipment:ITE:AirCooled"].items()))
        self.variables = [
            ("System Node Temperature", servers["supply_air_node_name"]),
            ("ITE Air Inlet Dry-Bulb Temperature", name),
            ("Site Outdoor Air Drybulb Temperature", "Environment"),
        ]
        self.truth: list[tuple[float, float]] = []
        self._exchange, self._control, self._set_point = exchange, control, set_point_celsius
        self._resets_water = site.kind in ("reset water", "economiser")
        self._times, self._random = times_of(days), np.random.default_rng(site.seed)
        load = wandering_load(self._times, STEP_SECONDS, _NODES, self._random, together=True)
        self._load = load.mean(axis=1)

    def actuate(self, state: Any) -> None:
        exchange, celsius = self._exchange, self._set_point
        if not exchange.api_data_fully_ready(state) or exchange.kind_of_sim(state) != _RUN_PERIOD:
            return
        water = max(_SIZED_FOR["water"], (celsius - 7) * self._resets_water)
        values = celsius, celsius + 10, water, self._load[len(self.truth)]
        for name, value in zip(_SIZED_FOR, values, strict=True):
            handle = exchange.get_actuator_handle(
                state, "Schedule:Constant", "Schedule Value", name
            )
            exchange.set_actuator_value(state, handle, float(value))

    def observe(self, state: Any) -> None:
        exchange, step = self._exchange, len(self.truth)
        if exchange.kind_of_sim(state) != _RUN_PERIOD or exchange.warmup_flag(state):
            return
        servers, cooling = (self._watts(state, each) for each in (_SERVER_METERS, _COOLING_METERS))
        supply, inlet, outdoor = (
            exchange.get_variable_value(state, exchange.get_variable_handle(state, *each))
            for each in self.variables
        )
        inlet_noise, meter_noise = self._random.normal(size=(2, _NODES))
        measured: Measured = {
            "cpu_utilization": np.full(_NODES, round(self._load[step], 3)),
            "inlet_celsius": np.round(inlet + 0.2 * inlet_noise),
            "power_watts": np.round(servers / _NODES * (1 + 0.015 * meter_noise)),
            "supply_celsius": np.full(_NODES, round(supply, 1)),
            "cooling_watts": np.full(_NODES, round(cooling), float),
            "outdoor_celsius": np.full(_NODES, round(outdoor, 1)),
        }
        self._set_point = self._control(float(self._times[step]), measured)
        self.truth.append((servers + cooling, inlet))

    def _watts(self, state: Any, meters: list[str]) -> float:
        handles = (self._exchange.get_meter_handle(state, name) for name in meters)
        joules = sum(self._exchange.get_meter_value(state, each) for each in handles if each >= 0)
        return float(joules / STEP_SECONDS)


def _model(kind: Kind, first: date, days: int) -> Json:
    example = json.loads((FOLDER / _EXAMPLE).read_text())
    model = {k: v for k, v in example.items() if not k.startswith(("Output", "EnergyManagement"))}
    last = first + timedelta(days=days - 1)
    period = {"begin_month": first.month, "begin_day_of_month": first.day}
    model |= {
        "Version": {"version": {"version_identifier": "26.1"}},
        "Timestep": {"step": {"number_of_timesteps_per_hour": round(3600 / STEP_SECONDS)}},
        "RunPeriod": {"run": period | {"end_month": last.month, "end_day_of_month": last.day}},
        "Output:Meter": {name: {"key_name": name} for name in _SERVER_METERS + _COOLING_METERS},
    }
    constants = _SIZED_FOR | {"heating": 5.0, "off": 0.0, "on": 1.0}
    model["Schedule:Constant"] |= {name: {"hourly_value": v} for name, v in constants.items()}
    _schedule_set_points(model)
    _choose_plant(model, kind)
    _replace_servers(model)
    for surface in model["BuildingSurface:Detailed"].values():
        if surface["outside_boundary_condition"] in ("Outdoors", "Ground"):
            surface["outside_boundary_condition"] = "Adiabatic"
            surface |= {"sun_exposure": "NoSun", "wind_exposure": "NoWind"}
    return model


def _set(model: Json, kind: str, **fields: object) -> None:
    for each in model[kind].values():
        each.update(fields)


def _schedule_set_points(model: Json) -> None:
    _set(model, "SetpointManager:Scheduled", schedule_name="water")
    nodes = "setpoint_node_or_nodelist_name"
    for kind in ("SetpointManager:Warmest", "SetpointManager:SingleZone:Cooling"):
        for name, manager in model.pop(kind, {}).items():
            scheduled = {"control_variable": "Temperature", "schedule_name": "supply"}
            model["SetpointManager:Scheduled"][name] = scheduled | {nodes: manager[nodes]}
    _set(
        model,
        "ThermostatSetpoint:DualSetpoint",
        cooling_setpoint_temperature_schedule_name="room",
        heating_setpoint_temperature_schedule_name="heating",
    )


def _choose_plant(model: Json, kind: Kind) -> None:
    _set(model, "Controller:OutdoorAir", minimum_outdoor_air_schedule_name="off")
    if kind != "economiser":
        _set(model, "Controller:OutdoorAir", economizer_control_type="NoEconomizer")
        for way in ("Direct", "Indirect"):
            _set(
                model, f"EvaporativeCooler:{way}:ResearchSpecial", availability_schedule_name="off"
            )
    if kind == "direct expansion":
        _set(model, "Coil:Cooling:Water", availability_schedule_name="off")
        _set(model, "CoilSystem:Cooling:DX", availability_schedule_name="on")
        _set(
            model,
            "Coil:Cooling:DX:SingleSpeed",
            availability_schedule_name="on",
            minimum_outdoor_dry_bulb_temperature_for_compressor_operation=-40,
        )


def _replace_servers(model: Json) -> None:
    """Leakage is linear in the inlet, airflow is quadratic above 15 °C, and fans draw its cube."""
    _set(
        model,
        "ElectricEquipment:ITE:AirCooled",
        cpu_loading_schedule_name="load",
        design_fan_power_input_fraction=0.03,
        fan_power_input_function_of_flow_curve_name="cube",
    )
    lower = ("coefficient1_constant", "coefficient2_x", "coefficient3_x_2")
    cube = {"coefficient4_x_3": 1, "minimum_value_of_x": 0, "maximum_value_of_x": 9}
    model.setdefault("Curve:Cubic", {})["cube"] = dict.fromkeys(lower, 0) | cube
    leakage, flow = 0.0007, 0.00125
    for name, coefficients in {
        "Power": (0.4 - 15 * leakage, 0.6, 0, leakage, 0, 0),
        "Airflow": (1 + 225 * flow, 0, 0, -30 * flow, flow, 0),
    }.items():
        curve = model["Curve:Biquadratic"][f"Data Center Servers {name} fLoadTemp"]
        keys = sorted(key for key in curve if key.startswith("coefficient"))
        curve.update(zip(keys, coefficients, strict=True))
