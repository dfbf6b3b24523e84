"""The objective: a zone's total power, which placement, moves, node power and advice go by."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from coldaisle_models.bundle.energy import PlantFit, ServerFit
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.plant import SUPPLY_CELSIUS, papers_per_watt, plant_curve
from coldaisle_models.physics.servers import Servers
from coldaisle_models.policy.cooling import PAPERS_COP
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

Number = TypeVar("Number", float, Floats)

SMOOTHING_KELVIN = 0.15
"""The width of the smooth maximum. The plain maximum would be flat for most nodes."""

HEADROOM_PRICE = 0.005
"""The least that a kelvin on the hottest inlet is worth, as a share of the zone's power."""

_RISK = 0.025
"""The chance that what is called sure falls short."""
_USUAL_SUPPLY_CELSIUS = 18.0
_USUAL_RISE_KELVIN = 3.0


class OperatingPoint(NamedTuple):
    """A settled zone. Arrays follow its nodes."""

    power_watts: Floats
    inlet_celsius: Floats
    supply_celsius: float


class TotalPower:
    """Servers with their fans, plus cooling. What is uncertain comes as draws."""

    def __init__(
        self,
        locations: Sequence[Location],
        policy: ZonePolicy,
        usual_heat_watts: float,
        servers: Sequence[ServerFit] = (),
        plant: PlantFit | None = None,
    ) -> None:
        self.servers = Servers(locations, servers)
        self.plant = plant_curve(policy.cooling, plant, usual_heat_watts)
        self.plant_fit = plant
        self.has_plant = plant is not None or self.plant.basis != "unknown"
        self._policy, self._nodes = policy, len(locations)
        self._fixed_watts = float(self.plant.fixed_watts.mean())

    def parts(self, now: OperatingPoint, supply_celsius: Floats) -> tuple[Floats, Floats]:
        """The servers' and the cooling's watts with each supply air, each [draw, supply]."""
        warmer_kelvin = supply_celsius - now.supply_celsius
        servers = self.servers.watts(now.power_watts, now.inlet_celsius, warmer_kelvin)
        return servers, self.plant.watts(servers, supply_celsius)

    def watts(self, now: OperatingPoint, supply_celsius: Floats) -> Floats:
        """The total with each supply air, [draw, supply]."""
        return np.add(*self.parts(now, supply_celsius))

    def least_watts(self, server_watts: Number, safe_celsius: Number) -> Number:
        """What placements are ranked by: the total with the best supply air up to `safe_celsius`,
        plus the price of the headroom that is used up. It is never shown as a saving."""
        multiple = np.interp(safe_celsius, SUPPLY_CELSIUS, self._multiples)
        return self._fixed_watts + server_watts * multiple

    def drawn_watts(
        self, server_watts: Number, safe_celsius: Number, supply_celsius: float
    ) -> Number:
        """What savings are stated in: the total once the supply air has gone from `supply_celsius`
        to `safe_celsius`, counting only what that surely saves. Headroom has no price here."""
        now, then = (
            np.interp(each, SUPPLY_CELSIUS, self._sure_gains)
            for each in (supply_celsius, safe_celsius)
        )
        multiple = 1 + self.cooling_per_watt(supply_celsius)
        return self._fixed_watts + server_watts * multiple * np.exp(now - then)

    def cooling_per_watt(self, supply_celsius: float) -> float:
        """What a watt of heat costs in cooling. Without `has_plant`, the least that it may."""
        return float(np.interp(supply_celsius, SUPPLY_CELSIUS, self._cooling_per_watt))

    @cached_property
    def _cooling_per_watt(self) -> Floats:
        draws = self.plant.per_watt.clip(min=0)
        return draws.mean(axis=0) if self.has_plant else np.quantile(draws, _RISK, axis=0)

    @cached_property
    def _sure_gains(self) -> Floats:
        """The logarithm of how far warmer air has surely cut the total, at `SUPPLY_CELSIUS`."""
        if self.plant.basis == "unknown":
            return np.zeros(len(SUPPLY_CELSIUS))
        gains = np.quantile(-np.diff(np.log(self._per_server_watt())), _RISK, axis=0).clip(min=0)
        can_supply = self._policy.max_supply_celsius >= SUPPLY_CELSIUS
        return np.cumsum([0.0, *gains * can_supply[1:]])

    @cached_property
    def _multiples(self) -> Floats:
        """`least_watts` for each server watt, at `SUPPLY_CELSIUS`."""
        policy, total = self._policy, self._per_server_watt().mean(axis=0)
        can_supply = policy.max_supply_celsius >= SUPPLY_CELSIUS
        gains = -np.diff(np.log(total)) * can_supply[1:]
        gains = np.maximum(gains, HEADROOM_PRICE * np.diff(SUPPLY_CELSIUS))
        multiples = np.exp(-np.cumsum([0.0, *gains]))
        # Inlets that are no warmer than the supply air use up no headroom.
        least = total[can_supply & (policy.redline_celsius >= SUPPLY_CELSIUS)].min()
        return least * multiples / np.interp(policy.redline_celsius, SUPPLY_CELSIUS, multiples)

    def _per_server_watt(self) -> Floats:
        """The total without its fixed part, [draw, supply] at `SUPPLY_CELSIUS`."""
        basis, curve = self.plant.basis, self._policy.cooling.cop_curve
        # Until the plant is known, headroom is kept as if it were worth as much as the papers say.
        if basis == "unknown" or (basis == "stated" and curve == PAPERS_COP):
            return 1 + papers_per_watt()[None]
        inlets = np.full(self._nodes, _USUAL_SUPPLY_CELSIUS + _USUAL_RISE_KELVIN)
        shares = np.full(self._nodes, 1 / self._nodes)
        servers = self.servers.watts(shares, inlets, SUPPLY_CELSIUS - _USUAL_SUPPLY_CELSIUS)
        return servers * (1 + self.plant.per_watt.clip(min=0))


def smooth_peak(kelvin: Floats, width_kelvin: float = SMOOTHING_KELVIN) -> Floats:
    """The smooth maximum (log-sum-exp) of inlets along the last axis."""
    peak = kelvin.max(axis=-1, keepdims=True)
    weights = np.exp((kelvin - peak) / width_kelvin)
    return peak[..., 0] + width_kelvin * np.log(weights.sum(axis=-1))
