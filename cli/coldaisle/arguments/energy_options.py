"""The options that state what an assessment's energy and cost rest on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Option

from coldaisle.arguments.options import PlantName
from coldaisle_models.support.errors import InputError

if TYPE_CHECKING:
    from coldaisle_models.assessment.assumptions import Assumptions

Price = Annotated[
    float | None,
    Option(metavar="AMOUNT", help="What a kWh costs. Default: a placeholder, which is stated."),
]
Currency = Annotated[
    str | None, Option(metavar="NAME", help="What --price is in, such as EUR. Only a label.")
]
CopCurve = Annotated[
    str | None,
    Option(
        metavar="A,B,C",
        help="With supply air of T °C, a watt of cooling removes A·T² + B·T + C watts of heat.",
    ),
]
FanWatts = Annotated[
    float | None, Option(metavar="WATTS", help="What each zone's cooling fans draw.")
]
Supply = Annotated[
    float | None,
    Option(
        metavar="CELSIUS",
        help="Today's supply air, where it is not measured. Default: the coolest inlet.",
    ),
]
MaxSupply = Annotated[
    float | None,
    Option(metavar="CELSIUS", help="The warmest air that the cooling units can supply."),
]
NodeWatts = Annotated[
    float | None,
    Option(
        metavar="WATTS",
        help="What a node without a meter draws. Default: as the metered nodes do.",
    ),
]


def assumptions_of(
    price: float | None,
    currency: str | None,
    cop_curve: str | None = None,
    fan_watts: float | None = None,
    supply: float | None = None,
    max_supply: float | None = None,
    node_watts: float | None = None,
    plant: PlantName | None = None,
) -> Assumptions:
    from pydantic import ValidationError

    from coldaisle_models.assessment.assumptions import Assumptions

    if currency is not None and price is None:
        raise InputError("--currency needs --price: nothing is converted")
    if cop_curve is not None and plant not in (None, PlantName.PAPER):
        raise InputError("give either --plant or --cop-curve")
    curve = None if cop_curve is None else cop_curve.split(",")
    if curve and len(curve) != 3:
        raise InputError(f"--cop-curve: {cop_curve!r} should be three numbers, as in 0,0.15,1.2")
    options = {
        "price_per_kwh": ("--price", price),
        "currency": ("--currency", currency),
        "plant": ("--plant", plant and plant.plant),
        "cop_curve": ("--cop-curve", curve),
        "fan_watts": ("--fan-watts", fan_watts),
        "supply_celsius": ("--supply", supply),
        "max_supply_celsius": ("--max-supply", max_supply),
        "node_watts": ("--node-watts", node_watts),
    }
    try:
        return Assumptions.model_validate(
            {field: value for field, (_, value) in options.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        option, _ = options[str(first["loc"][0])]
        problem = first["msg"].partition(" ")[2]
        raise InputError(f"{option}: {first['input']!r} {problem}") from None
