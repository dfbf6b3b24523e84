"""`coldaisle predict`."""

import sys

from coldaisle.arguments.options import Columns, ModelFolder, PerfFiles, TelemetryFile, Timezone
from coldaisle.console import stderr, warn_about


def predict(
    telemetry: TelemetryFile,
    model: ModelFolder,
    perf: PerfFiles = None,
    column: Columns = None,
    timezone: Timezone = None,
) -> None:
    """Fill in a telemetry file's empty inlet and power cells.

    Each comes from the load and from earlier readings only.
    """
    import polars as pl

    from coldaisle.arguments.inputs import load_models, load_telemetry, read_options, unknown_nodes
    from coldaisle_models.files.tables.source import readable_twice
    from coldaisle_models.files.telemetry.file import LAYOUT
    from coldaisle_models.prediction.rewrite import write_filled
    from coldaisle_models.prediction.rows import predict_rows

    options = read_options(column, timezone, LAYOUT)
    models = load_models(model)
    known = [each.node for zone in models for each in zone.manifest.locations]
    with readable_twice(telemetry, LAYOUT.limit) as path:
        readings = load_telemetry(path, options, perf)
        nodes = readings.frame["node"].unique().to_list()
        warn_about(
            f"not in {model}, so not predicted", unknown_nodes(nodes, telemetry, known, f"{model}")
        )
        with stderr.status("Predicting"):
            predictions = pl.concat(predict_rows(zone, readings.frame) for zone in models)
        tallies = write_filled(path, options, readings, predictions, sys.stdout.buffer)
    sys.stdout.flush()
    for field, (empty, filled) in tallies.items():
        rest = f"; {empty - filled:,} cannot be predicted and stay empty" * (filled < empty)
        stderr.print(f"Filled {filled:,} of {empty:,} empty {field} cells{rest}")
