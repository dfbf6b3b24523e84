"""`coldaisle train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from coldaisle.arguments.options import Columns, PerfFiles, TelemetryFile, Timezone, TopologyFile
from coldaisle.console import stderr, warn_about
from coldaisle_models.support.errors import TooLittleDataError

if TYPE_CHECKING:
    from coldaisle_models.bundle.manifest import Contest, Manifest, Score
    from coldaisle_models.hall.history import History


def train(
    telemetry: TelemetryFile,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where to write the model. An earlier one is replaced.")
    ],
    topology: TopologyFile = None,
    inlet_method: Annotated[
        str | None, Option(metavar="NAME", help="Use this inlet method instead of the best one.")
    ] = None,
    power_method: Annotated[
        str | None, Option(metavar="NAME", help="Use this power method instead of the best one.")
    ] = None,
    policy_method: Annotated[
        str | None,
        Option(metavar="NAME", help="greedy, the default, or q-network, which is then trained."),
    ] = None,
    perf: PerfFiles = None,
    column: Columns = None,
    timezone: Timezone = None,
) -> None:
    """Learn each zone's inlet and power models from a telemetry file."""
    from coldaisle.arguments.inputs import load_hall, read_options
    from coldaisle_models.assessment.corrections.glitches import without_glitches
    from coldaisle_models.bundle.archive import Bundle
    from coldaisle_models.files.model_dir import check_writable, write_model_dir
    from coldaisle_models.files.telemetry.file import LAYOUT as TELEMETRY
    from coldaisle_models.files.telemetry.grid import to_history
    from coldaisle_models.files.topology import LAYOUT as TOPOLOGY
    from coldaisle_models.hall.frozen_inlets import frozen_inlets
    from coldaisle_models.hall.topology import by_zone

    options = read_options(column, timezone, TELEMETRY, TOPOLOGY if topology else None)
    check_writable(out)
    readings, listed, unlisted = load_hall(telemetry, topology, options, perf)
    warn_about(f"not in {topology}, so left out", unlisted)
    if topology is None:
        stderr.print("Without --topology all nodes are one zone, and `place` lacks their cpus.")

    from coldaisle_models.training.zone import train_zone

    bundles: list[Bundle] = []
    reasons = []
    zones = by_zone(listed)
    for zone, locations in zones.items():
        frame, glitches = without_glitches(readings.frame, locations)
        history = to_history(frame, locations)
        if len(bundles) == len(zones) - 1:
            del readings  # A large zone's rows take more memory than its training.
        stderr.print(f"Training zone {zone}: {_extent(history)}")
        warn_about(
            "frozen inlets, whose readings are left out while they stand still",
            frozen_inlets(history),
        )
        warn_about("glitches in the inlet, so left out", sorted({each.node for each in glitches}))
        try:
            if not history.columns:
                raise TooLittleDataError(f"zone {zone} has no usable reading")
            with stderr.status("Comparing methods"):
                bundle = train_zone(history, inlet_method, power_method, policy_method)
            _report(bundle.manifest, policy_method)
        except TooLittleDataError as reason:
            reasons.append(str(reason))
            stderr.print(f"  Not trained, so pods would go by measured inlets: {reason}")
            bundle = Bundle(_topology_only(history), {})
        bundles.append(bundle)
    if len(reasons) == len(bundles):
        raise TooLittleDataError(f"{telemetry}: no zone could be trained: {reasons[0]}")
    write_model_dir(out, bundles)
    stderr.print(f"Wrote {out}")


def _extent(history: History) -> str:
    steps, step = len(history.times), history.step_seconds
    return f"{len(history.locations):,} nodes, {steps * step / 3600:.1f} h in steps of {step:g} s"


def _topology_only(history: History) -> Manifest:
    from coldaisle_models.bundle.manifest import Manifest

    times = history.times if len(history.times) else [0.0]
    return Manifest(
        zone=history.locations[0].zone,
        locations=history.locations,
        trained_from=times[0],
        trained_until=times[-1],
    )


def _report(manifest: Manifest, policy_method: str | None) -> None:
    from coldaisle.views.energy import learned_energy
    from coldaisle_models.bundle.manifest import Q_NETWORK, Q_NETWORK_NEEDS

    if manifest.inlet:
        _report_contest(
            "Inlet", manifest.inlet.contest, "K", "Mean absolute error on later, unseen time"
        )
    else:
        stderr.print(f"  Inlet: {manifest.no_inlet_reason}, so pods go by measured inlets")
    if manifest.power:
        _report_contest("Power", manifest.power.contest, "W")
    else:
        stderr.print("  Power: too few readings have both cpu_utilization and power_watts")
    if manifest.counters:
        _report_contest("Power from counters", manifest.counters.contest, "W")
    for line in learned_energy(manifest):
        stderr.print(f"  {line}")
    if manifest.policy:
        measure = "Mean facility power on unseen, simulated episodes"
        _report_contest("Policy", manifest.policy.contest, "W", measure)
    elif policy_method == Q_NETWORK:
        stderr.print(f"  Policy: greedy, as {Q_NETWORK_NEEDS}")


def _report_contest(
    model: str,
    contest: Contest,
    unit: str,
    measure: str = "Mean absolute error on unseen time",
) -> None:
    def show(score: Score, remark: str) -> None:
        share = "" if score.relative_error is None else f" ({score.relative_error:.1%})"
        stderr.print(f"    {score.method:<20}{score.error:9.3f} {unit}{share}  {remark}".rstrip())

    heading = f". {measure}:" if contest.scores else ""
    stderr.print(f"  {model}: {contest.method}{heading}")
    for score in contest.scores:
        show(score, "chosen" if score.method == contest.method else "")
    if contest.baseline:
        show(contest.baseline, "baseline")
