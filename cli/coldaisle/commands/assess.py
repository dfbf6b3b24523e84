"""`coldaisle assess`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coldaisle.arguments import energy_options, source_options
from coldaisle.arguments.options import (
    TELEMETRY_HELP,
    Ceiling,
    Columns,
    Margin,
    PlantOption,
    Redline,
    Timezone,
    TopologyFile,
    zone_policy,
)
from coldaisle.arguments.report import Origin, report
from coldaisle.console import stderr
from coldaisle_operator.sources.queries.source import STEP_SECONDS

if TYPE_CHECKING:
    from coldaisle_models.assessment.assumptions import Assumptions
    from coldaisle_models.assessment.findings import Assessment
    from coldaisle_models.files.telemetry.file import Telemetry
    from coldaisle_models.hall.topology import Location
    from coldaisle_models.policy.zone import ZonePolicy


def assess(
    telemetry: Annotated[Path | None, Argument(metavar="[TELEMETRY]", help=TELEMETRY_HELP)] = None,
    topology: TopologyFile = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    html: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write one self-contained page for a facilities team."),
    ] = None,
    column: Columns = None,
    timezone: Timezone = None,
    redline: Redline = None,
    margin: Margin = None,
    ceiling: Ceiling = None,
    price: energy_options.Price = None,
    currency: energy_options.Currency = None,
    plant: PlantOption = None,
    cop_curve: energy_options.CopCurve = None,
    fan_watts: energy_options.FanWatts = None,
    supply: energy_options.Supply = None,
    max_supply: energy_options.MaxSupply = None,
    node_watts: energy_options.NodeWatts = None,
    prometheus: Annotated[
        str | None, Option(metavar="URL", help="Read its history, in place of a file.")
    ] = None,
    since: source_options.Since = source_options.DEFAULT_SINCE,
    until: source_options.Until = None,
    step_seconds: source_options.StepSeconds = STEP_SECONDS,
    names: source_options.NamesFile = None,
    credentials: source_options.Credentials = None,
    header: source_options.Headers = None,
    query: source_options.Queries = None,
    node_label: source_options.NodeLabel = None,
    inlet_sensor: source_options.InletSensors = None,
    power_sensor: source_options.PowerSensors = None,
) -> None:
    """Say what a hall could save, and how much warmer its air could be."""
    policy = zone_policy(redline=redline, margin=margin, ceiling=ceiling)
    assumptions = energy_options.assumptions_of(
        price, currency, cop_curve, fan_watts, supply, max_supply, node_watts, plant
    )
    source = source_options.source_of(
        prometheus, credentials, header, query, node_label, inlet_sensor, power_sensor
    )
    has_range = until or (since, step_seconds) != (source_options.DEFAULT_SINCE, STEP_SECONDS)
    source_options.check_one_origin(telemetry, source, bool(has_range or names), timezone)

    from coldaisle.views.assessment import in_words
    from coldaisle.views.page import as_page

    period = since, until, step_seconds
    origin = Origin(telemetry, source, period, topology, names, column, timezone)
    find = partial(_assess_zones, policy=policy, assumptions=assumptions)
    report(origin, find, None if as_json else in_words, as_page, html)


def _assess_zones(
    readings: Telemetry, locations: list[Location], policy: ZonePolicy, assumptions: Assumptions
) -> Assessment:
    from coldaisle_models.assessment.findings import Assessment
    from coldaisle_models.assessment.zone import assess_zone
    from coldaisle_models.hall.topology import by_zone

    zones = []
    for zone, members in by_zone(locations).items():
        stderr.print(f"Assessing zone {zone}")
        with stderr.status("Learning how load heats the inlets"):
            zones.append(assess_zone(readings.frame, members, policy, assumptions))
    return Assessment(
        redline_celsius=policy.redline_celsius,
        margin_kelvin=policy.margin_kelvin,
        utilization_ceiling=policy.utilization_ceiling,
        assumptions=assumptions,
        impossible_values=dict(readings.set_aside),
        fahrenheit_nodes=tuple(readings.fahrenheit_nodes),
        zones=tuple(zones),
    )
