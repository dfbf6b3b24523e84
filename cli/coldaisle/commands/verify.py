"""`coldaisle verify`."""

from __future__ import annotations

import time
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coldaisle.arguments import energy_options, source_options
from coldaisle.arguments.options import TELEMETRY_HELP, Columns, Timezone, TopologyFile
from coldaisle.arguments.outputs import page_file
from coldaisle.arguments.times import parse_time
from coldaisle.console import stderr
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
    from coldaisle.arguments.inputs import load_whole_hall, zone_named

    assumptions = energy_options.assumptions_of(price, currency)
    source = source_options.source_of(
        prometheus, credentials, header, query, node_label, None, power_sensor
    )
    has_range = since or until or names or step_seconds != _STEP_SECONDS
    source_options.check_one_origin(telemetry, source, bool(has_range), timezone)
    now = time.time()
    change = parse_time("--changed-at", changed_at, now, zone_named(timezone) if timezone else UTC)

    with page_file(html, (telemetry, topology, names)) as page:
        if source:
            from coldaisle.arguments.prometheus import PrometheusHistory, parse_steps
            from coldaisle_models.verification.totals import BASELINE_SECONDS

            if change > now:
                raise InputError("--changed-at is in the future")
            steps = parse_steps(
                since or f"{now - change + BASELINE_SECONDS:.0f}s", until, step_seconds
            )
            history = PrometheusHistory(source, steps, topology, names, column)
            readings, locations = history.telemetry(), history.locations
        elif telemetry:
            readings, locations = load_whole_hall(telemetry, topology, column, timezone)
        verification = _verify_zones(readings, locations, change, assumptions)
        if page:
            from coldaisle.views.page.savings import savings_page

            # The page is passed on, and a URL or a folder's name may hold a secret.
            origin = telemetry.name if telemetry else "Prometheus"
            page.write(savings_page(verification, origin).encode(errors="replace"))
    if html:
        stderr.print(f"Wrote {html}")

    from coldaisle.views.verification import in_words

    print(verification.model_dump_json(indent=2) if as_json else in_words(verification))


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
        is_price_assumed="price_per_kwh" not in assumptions.model_fields_set,
        zones=tuple(
            verify_zone(readings.frame, members, changed_at).priced(assumptions.price_per_kwh)
            for members in by_zone(locations).values()
        ),
    )
