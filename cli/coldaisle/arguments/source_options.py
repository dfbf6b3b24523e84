"""The options of every command that reads Prometheus."""

from pathlib import Path
from typing import Annotated

from typer import Option

from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.queries.source import Source, parse_queries

DEFAULT_SINCE = "7d"

Credentials = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="For Prometheus: a folder with any of token, username, password, headers, ca.crt, "
        "tls.crt and tls.key. Or set COLDAISLE_PROMETHEUS_TOKEN, _USERNAME, _PASSWORD, _HEADERS, "
        "_CA_FILE, _CERT_FILE and _KEY_FILE.",
    ),
]
Headers = Annotated[
    list[str] | None,
    Option(metavar="'NAME: VALUE'", help="For Prometheus, such as X-Scope-OrgID. Repeatable."),
]
Queries = Annotated[
    list[str] | None,
    Option(
        metavar="FIELD=PROMQL",
        help="A field's query, in place of the presets. Repeatable. Empty turns the field off.",
    ),
]
NodeLabel = Annotated[
    str | None, Option(metavar="LABEL", help="A label that names a series' node, if unusual.")
]
InletSensors = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An inlet sensor to prefer to the known ones. Repeatable."),
]
PowerSensors = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A power sensor to prefer to the known ones. Repeatable."),
]

Since = Annotated[
    str, Option(metavar="TIME", help="A while ago, such as 7d or 36h, or an ISO 8601 time.")
]
Until = Annotated[str | None, Option(metavar="TIME", help="Like --since. Default: now.")]
StepSeconds = Annotated[int, Option(min=1, max=86_400, help="The spacing of the readings.")]
NamesFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A CSV file of node and any of bmc, inlet_sensor, power_sensor."),
]


def source_of(
    url: str | None,
    credentials: Path | None,
    headers: list[str] | None,
    queries: list[str] | None,
    node_label: str | None,
    inlet_sensors: list[str] | None,
    power_sensors: list[str] | None,
) -> Source | None:
    if url is None:
        if credentials or headers or queries or node_label or inlet_sensors or power_sensors:
            raise InputError("credentials, headers, queries and sensors need Prometheus' URL")
        return None
    return Source(
        url,
        credentials,
        tuple(headers or ()),
        parse_queries(queries or ()),
        node_label,
        tuple(inlet_sensors or ()),
        tuple(power_sensors or ()),
    )


def check_one_origin(
    telemetry: Path | None, source: Source | None, has_range: bool, timezone: str | None
) -> None:
    """For a command that reads either a file or Prometheus."""
    if bool(telemetry) == bool(source):
        raise InputError("give either a telemetry file or --prometheus URL")
    if telemetry and has_range:
        raise InputError("--since, --until, --step-seconds and --names need --prometheus")
    if source and timezone:
        raise InputError("--timezone is for a telemetry file. Give other times an offset.")
