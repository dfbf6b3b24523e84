"""`coldaisle export`."""

import gzip
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from coldaisle.arguments import source_options as options
from coldaisle.arguments.options import Columns, TopologyFile
from coldaisle.arguments.outputs import whole_file
from coldaisle.console import stderr
from coldaisle_operator.sources.queries.source import STEP_SECONDS


def export(
    prometheus: Annotated[str, Option(metavar="URL", help="It is only read.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Gzipped if it ends in .gz. Default: standard output."),
    ] = None,
    since: options.Since = options.DEFAULT_SINCE,
    until: options.Until = None,
    step_seconds: options.StepSeconds = STEP_SECONDS,
    topology: TopologyFile = None,
    names: options.NamesFile = None,
    column: Columns = None,
    credentials: options.Credentials = None,
    header: options.Headers = None,
    query: options.Queries = None,
    node_label: options.NodeLabel = None,
    inlet_sensor: options.InletSensors = None,
    power_sensor: options.PowerSensors = None,
) -> None:
    """Write Prometheus' history as a telemetry file."""
    source = options.source_of(
        prometheus, credentials, header, query, node_label, inlet_sensor, power_sensor
    )
    assert source

    from coldaisle.arguments.prometheus import PrometheusHistory, parse_steps

    steps, rows = parse_steps(since, until, step_seconds), 0
    with (
        whole_file(out, "--out", (topology, names)) as plain,
        gzip.GzipFile(out.stem, "wb", compresslevel=6, fileobj=plain)
        if out and out.suffix == ".gz"
        else nullcontext(plain) as file,
    ):
        for part, frame in enumerate(
            PrometheusHistory(source, steps, topology, names, column).frames()
        ):
            file.write(frame.cast({"time": int}).write_csv(include_header=part == 0).encode())
            rows += frame.height
    stderr.print(f"Wrote {rows:,} rows" + (f" to {out}" if out else ""))
