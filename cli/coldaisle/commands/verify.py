"""`coldaisle verify`."""

from __future__ import annotations

import time
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coldaisle.arguments import energy_options, source_options
from coldaisle.arguments.options import TELEMETRY_HELP, Columns, Timezone, TopologyFile
from coldaisle.arguments.report import Origin, report
from coldaisle.arguments.times import parse_time
from coldaisle_models.support.errors import InputError

if TYPE_CHECKING:
    from coldaisle_models.assessment.assumptions import Assumptions
    from coldaisle_models.files.telemetry.file import Telemetry
    from coldaisle_models.hall.topology import Location
    from coldaisle_models.verification.findings import Verification

_STEP_SECONDS = 300


def verify(
    changed_at: Annotated[
        str,
        Option(
            metavar="TIME",
            help="When the change began: ISO 8601, Unix seconds or a while ago, such as 14d.",
        ),
    ],
    telemetry: Annotated[Path | None, Argument(metavar="[TELEMETRY]", help=TELEMETRY_HELP)] = None,
    topology: TopologyFile = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write one self-contained page.")
    ] = None,
    column: Columns = None,
    timezone: Timezone = None,
    price: energy_options.Price = None,
    currency: energy_options.Currency = None,
    prometheus: Annotated[
        str | None, Option(metavar="URL", help="Read its history, in place of a file.")
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="The baseline's start. Default: two weeks before the change."),
    ] = None,
    until: source_options.Until = None,
    step_seconds: source_options.StepSeconds = _STEP_SECONDS,
    names: source_options.NamesFile = None,
    credentials: source_options.Credentials = None,
    header: source_options.Headers = None,
    query: source_options.Queries = None,
    node_label: source_options.NodeLabel = None,
    power_sensor: source_options.PowerSensors = None,
) -> None:
    """Say from meters what a change has saved, for the same work and weather."""
    from coldaisle.arguments.inputs import zone_named

    assumptions = energy_options.assumptions_of(price, currency)
    source = source_options.source_of(
        prometheus, credentials, header, query, node_label, None, power_sensor
    )
    has_range = since or until or names or step_seconds != _STEP_SECONDS
    source_options.check_one_origin(telemetry, source, bool(has_range), timezone)
    now = time.time()
    change = parse_time("--changed-at", changed_at, now, zone_named(timezone) if timezone else UTC)
    if source and change > now:
        raise InputError("--changed-at is in the future")

    from coldaisle.views.page.savings import savings_page
    from coldaisle.views.verification import in_words
    from coldaisle_models.verification.totals import BASELINE_SECONDS

    period = since or f"{now - change + BASELINE_SECONDS:.0f}s", until, step_seconds
    origin = Origin(telemetry, source, period, topology, names, column, timezone)
    find = partial(_verify_zones, changed_at=change, assumptions=assumptions)
    report(origin, find, None if as_json else in_words, savings_page, html)


def _verify_zones(
    readings: Telemetry, locations: list[Location], changed_at: float, assumptions: Assumptions
) -> Verification:
    from coldaisle_models.hall.topology import by_zone
    from coldaisle_models.support.schema import moment
    from coldaisle_models.support.text import utc_minute
    from coldaisle_models.verification.findings import Verification
    from coldaisle_models.verification.zone import verify_zone

    first, last = readings.frame["time"].to_numpy().min(), readings.frame["time"].to_numpy().max()
    if not first < changed_at <= last:
        raise InputError(
            "--changed-at needs readings before and after it, and they are from "
            f"{utc_minute(moment(first))} to {utc_minute(moment(last))}"
        )
    return Verification(
        changed_at=moment(changed_at),
        price_per_kwh=assumptions.price_per_kwh,
        currency=assumptions.currency,
        is_price_assumed=assumptions.is_default("price_per_kwh"),
        zones=tuple(
            verify_zone(readings.frame, members, changed_at).priced(assumptions.price_per_kwh)
            for members in by_zone(locations).values()
        ),
    )
