"""A hall in time, as its sensors see it."""

import numpy as np

from coldaisle_lab.halls.hall import Hall
from coldaisle_lab.halls.plants import MEAN_OUTDOOR_CELSIUS
from coldaisle_lab.halls.servers import FLAT
from coldaisle_models.hall.readings import Reading
from coldaisle_models.support.arrays import Floats

SUPPLY_CELSIUS = 18.0
LAG_SECONDS = 300.0

_INLET_NOISE_KELVIN = 0.2
_METER_NOISE_SHARE = 0.015
_COOLING_NOISE_SHARE = 0.03


class Air:
    """Starts settled at `utilization`, or idle.

    `supply_celsius`, `outdoor_celsius` and `gpu_utilization` may be changed at any time.
    """

    def __init__(
        self,
        hall: Hall,
        utilization: Floats | None = None,
        *,
        gpu_utilization: Floats | float = 0.0,
        seed: int = 0,
        supply_celsius: float = SUPPLY_CELSIUS,
        lag_seconds: float = LAG_SECONDS,
        has_cooling_meter: bool = False,
    ) -> None:
        self.hall = hall
        self.supply_celsius = supply_celsius
        self.utilization = np.zeros(len(hall.locations)) if utilization is None else utilization
        self.gpu_utilization = gpu_utilization
        self.outdoor_celsius = MEAN_OUTDOOR_CELSIUS
        self.uneven_kelvin: Floats | float = 0.0
        """How much warmer each inlet's supply air is than `supply_celsius`."""
        self.has_cooling_meter = has_cooling_meter
        """It reports `cooling_watts` and `outdoor_celsius`."""
        self._rise_kelvin = hall.rise_kelvin(self.utilization, gpu_utilization)
        if hall.servers != FLAT:
            watts = hall.power_watts(self.utilization, gpu_utilization)
            self._rise_kelvin = hall.settled(watts, supply_celsius)[1] - supply_celsius
        self._lag_seconds = lag_seconds
        self._random = np.random.default_rng(seed)

    @property
    def inlet_celsius(self) -> Floats:
        """The true inlets."""
        return self.supply_celsius + self.uneven_kelvin + self._rise_kelvin

    @property
    def power_watts(self) -> Floats:
        """What each node truly draws."""
        watts = self.hall.power_watts(self.utilization, self.gpu_utilization)
        flat = self.hall.servers == FLAT
        return watts if flat else watts * self.hall.servers.factor(self.inlet_celsius)

    @property
    def cooling_watts(self) -> float:
        """What the plant truly draws."""
        heat_watts = float(self.power_watts.sum())
        return float(self.hall.cooling_watts(heat_watts, self.supply_celsius, self.outdoor_celsius))

    def step(self, utilization: Floats, seconds: float) -> None:
        """Run at `utilization` for a while. Infinite `seconds` settle the air."""
        self.approach(
            self.hall.rise_kelvin(utilization, self.gpu_utilization), utilization, seconds
        )

    def approach(self, settled: Floats, utilization: Floats, seconds: float) -> None:
        """`step`, for a caller that already has `Hall.rise_kelvin` at `utilization`."""
        self.utilization = utilization
        if self.hall.servers != FLAT:
            at_20 = self.hall.power_watts(utilization, self.gpu_utilization)
            settled = settled + self.hall.heat @ (self.power_watts - at_20)
        remaining = np.exp(-seconds / self._lag_seconds)
        self._rise_kelvin = settled + remaining * (self._rise_kelvin - settled)

    def measure(self) -> dict[str, Floats]:
        """One value per node for each telemetry field: noisy, in whole degrees and watts."""
        inlet_noise, meter_noise = self._random.normal(size=(2, len(self.utilization)))
        watts = self.power_watts
        gpu = {"gpu_utilization": np.round(self.gpu_utilization * np.ones(len(watts)), 2)}
        return {
            **(gpu if self.hall.gpus.any() else {}),
            **(self._measure_plant() if self.has_cooling_meter else {}),
            "cpu_utilization": np.round(self.utilization.clip(0, 1), 3),
            "inlet_celsius": np.round(self.inlet_celsius + _INLET_NOISE_KELVIN * inlet_noise),
            "power_watts": np.round(watts * (1 + _METER_NOISE_SHARE * meter_noise)),
            "supply_celsius": np.full(len(watts), self.supply_celsius),
        }

    def _measure_plant(self) -> dict[str, Floats]:
        watts = self.cooling_watts * (1 + _COOLING_NOISE_SHARE * self._random.normal())
        return {
            "cooling_watts": np.full(len(self.utilization), round(watts), float),
            "outdoor_celsius": np.full(len(self.utilization), round(self.outdoor_celsius, 1)),
        }

    def readings(self, now: float) -> dict[str, Reading]:
        """`measure`, by node."""
        measured = self.measure()
        return {
            node: Reading(now, **{field: float(each[index]) for field, each in measured.items()})
            for index, node in enumerate(self.hall.nodes)
        }
