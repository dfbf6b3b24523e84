"""Arguments and options that several commands take."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coldaisle_models.support.errors import InputError

if TYPE_CHECKING:
    from coldaisle_models.policy.cooling import Plant
    from coldaisle_models.policy.zone import ZonePolicy

TELEMETRY_HELP = "Readings in a CSV file, which may be gzipped, or in an .xlsx workbook."

TelemetryFile = Annotated[Path, Argument(metavar="TELEMETRY", help=TELEMETRY_HELP)]
Columns = Annotated[
    list[str] | None,
    Option(
        metavar="FIELD=HEADING",
        help="Read a field from the column with this heading. Can be repeated.",
    ),
]
Timezone = Annotated[
    str | None,
    Option(
        metavar="ZONE",
        help="Where the times without an offset are local, such as Europe/Berlin. Default: UTC.",
    ),
]
TopologyFile = Annotated[
    Path | None, Option(metavar="FILE", help="A CSV file of the nodes' zones, racks and CPUs.")
]
PerfFiles = Annotated[
    list[str] | None,
    Option(metavar="NODE=FILE", help="A node's output of `perf stat -x, -I`. Can be repeated."),
]
Namespace = Annotated[
    str | None,
    Option(
        envvar="POD_NAMESPACE",
        help="Where the operator and the extender keep what they share.",
        show_default="the context's or the pod's",
    ),
]
RenewSeconds = Annotated[
    int,
    Option(min=1, max=60, help="How often to renew the Lease. Faults show in a few times this."),
]
ModelFolder = Annotated[Path, Option(metavar="DIR", help="The folder that `train` wrote.")]
Redline = Annotated[
    float | None,
    Option(metavar="CELSIUS", help="The hottest allowed inlet. Default: a CoolingZone's."),
]
Margin = Annotated[
    float | None,
    Option(metavar="KELVIN", help="How far to stay below the redline. Default: a CoolingZone's."),
]
Ceiling = Annotated[
    float | None,
    Option(metavar="SHARE", help="The usable share of a node. Default: a CoolingZone's."),
]


class PlantName(StrEnum):
    """The options' spelling of `Plant`."""

    FIXED_WATER = "fixed-water"
    CHILLER = "chiller"
    ECONOMISER = "economiser"
    PAPER = "paper"

    @property
    def plant(self) -> Plant:
        from coldaisle_models.policy.cooling import Plant

        return Plant[self.name]


PlantOption = Annotated[
    PlantName | None,
    Option("--plant", help="The kind of cooling, for want of a meter that shows it."),
]


def zone_policy(
    *,
    redline: float | None,
    ceiling: float | None,
    margin: float | None = None,
    plant: PlantName | None = None,
) -> ZonePolicy:
    from pydantic import ValidationError

    from coldaisle_models.policy.zone import ZonePolicy

    given: dict[str, object] = {"cooling": {"plant": plant.plant}} if plant else {}
    for option, field, value in (
        ("--redline", "redline_celsius", redline),
        ("--margin", "margin_kelvin", margin),
        ("--ceiling", "utilization_ceiling", ceiling),
    ):
        if value is not None:
            given[field] = value
            try:
                ZonePolicy.model_validate(given)
            except ValidationError as error:
                problem = error.errors()[0]["msg"].removeprefix("Input ")
                raise InputError(f"{option}: {value:g} {problem}") from None
    return ZonePolicy.model_validate(given)
