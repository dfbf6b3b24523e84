"""What an assessment finds of energy and cost."""

from typing import Literal

from coldaisle_models.assessment.figures import Figure, Finding, Range

MATERIAL_SHARE = 0.01
"""A smaller share of the servers' power is within the models' error."""

LeverName = Literal[
    "power-off", "lower-requests", "efficient-nodes", "supply-air", "mend-inlets", "cooler-inlets"
]
LeverBasis = Literal["measured", "stated", "typical"]
"""From the firmest to a guess."""


class Savings(Finding):
    """Estimates at the mean load. Those of cooling need warmer air, and a known plant."""

    cooling_share_from_headroom: Figure | None = None
    """Of today's cooling power, by using the supply headroom."""
    cooling_share_from_placement: Figure | None = None
    """Of the cooling power under an even spread, with the air as warm as is safe for each."""
    server_share_from_placement: Figure | None = None
    """Of server power under an even spread, by preferring the nodes that draw less."""


class ServerPower(Finding):
    """The zone's mean, without cooling."""

    metered_nodes: int
    metered_watts: Figure
    assumed_nodes: int
    assumed_watts: Figure

    @property
    def watts(self) -> float:
        return self.metered_watts + self.assumed_watts


class Saved(Finding):
    """In a year, and negative where it costs more."""

    saved_kwh: Figure | None
    saved_cost: Figure | None
    saved_kwh_range: Range
    saved_cost_range: Range
    saved_share_range: Range
    """Of today's servers and cooling together."""


class Year(Saved):
    """A whole year with one supply temperature, against today.

    With other air than today's and an unknown plant, its saving is only a range.
    """

    supply_celsius: Figure
    server_kwh: Figure
    cooling_kwh: Figure
    cooling_kwh_range: Range
    cost: Figure


class YearlyEnergy(Finding):
    """Estimates of alternatives. One is absent if it needs impossibly cold air."""

    servers: ServerPower
    today: Year
    with_headroom: Year | None = None
    at_best: Year | None = None
    """With `best_supply_celsius`."""
    with_placement: Year | None = None
    """Also absent unless placement surely gains something. It replaces `with_headroom`."""
    with_power_off: Year | None = None
    """With today's supply air. Where requests are unknown, they are taken to equal use."""


class Lever(Saved):
    """One thing that the owner could do. With a typical basis, its saving is only a range."""

    name: LeverName
    basis: LeverBasis
    """Of the least firm thing that it rests on."""
    on_top_of: LeverName | None = None
    """The lever whose saving this one adds to. Without one, it is against today."""
    resting_nodes: Figure | None = None
    """How many more nodes would be off, on average."""
    supply_celsius: Figure | None = None
    """Where it takes the supply air."""
    headroom_kelvin: Figure | None = None
    """How much headroom it adds."""
    inlets: tuple[str, ...] = ()
    """The nodes whose inlets are to be mended."""
