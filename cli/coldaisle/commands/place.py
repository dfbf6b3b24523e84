"""`coldaisle place`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from coldaisle.arguments.options import (
    Ceiling,
    Columns,
    ModelFolder,
    PlantOption,
    Redline,
    Timezone,
    zone_policy,
)
from coldaisle.console import stderr, warn_about
from coldaisle_models.files.tables.cells import as_csv
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import some_of

if TYPE_CHECKING:
    import polars as pl

    from coldaisle_models.bundle.runtime import ZoneModel
    from coldaisle_models.hall.readings import Reading
    from coldaisle_models.hall.topology import Location
    from coldaisle_models.placement.batch import Placed
    from coldaisle_models.policy.zone import ZonePolicy
    from coldaisle_models.rebalancing.moves import Plan
    from coldaisle_models.state.fleet import Fleet


def place(
    model: ModelFolder,
    state: Annotated[
        Path, Option(metavar="TELEMETRY", help="Readings. Each node's latest row is its state.")
    ],
    pods: Annotated[
        Path, Option(metavar="FILE", help="A CSV file of pod,cpu, and node for pods that run.")
    ],
    moves: Annotated[
        int, Option(min=0, metavar="N", help="Move at most this many of the pods that run.")
    ] = 0,
    consolidate: Annotated[
        bool,
        Option(
            "--consolidate",
            help="Pack the pods. Nodes that get none count as switched off, and have no redline.",
        ),
    ] = False,
    redline: Redline = None,
    ceiling: Ceiling = None,
    plant: PlantOption = None,
    column: Columns = None,
    timezone: Timezone = None,
) -> None:
    """Place a file's pods in order, and print pod,node for each."""
    from coldaisle.arguments.inputs import load_models, load_telemetry, read_options
    from coldaisle_models.files.pods import LAYOUT as PODS
    from coldaisle_models.files.pods import read_pods
    from coldaisle_models.files.telemetry.file import LAYOUT as TELEMETRY
    from coldaisle_models.files.telemetry.grid import latest_readings
    from coldaisle_models.node_power.packing import pack
    from coldaisle_models.placement.batch import place_in_order, settled_fleet
    from coldaisle_models.policy.rebalancing import RebalancingPolicy
    from coldaisle_models.rebalancing.moves import Rules, RunningPod
    from coldaisle_models.rebalancing.plan import plan_moves
    from coldaisle_models.state.demand import UNREQUESTED_CORES

    policy = zone_policy(redline=redline, ceiling=ceiling, plant=plant)
    if consolidate:
        # Files show one moment, with no later pod to keep a reserve for.
        update = {"consolidate": True, "rebalancing": RebalancingPolicy(reserve_share=0)}
        policy = policy.model_copy(update=update)
    options = read_options(column, timezone, TELEMETRY, PODS)
    models = load_models(model)
    locations = {each.node: each for zone in models for each in zone.manifest.locations}
    if not any(each.cpus for each in locations.values()):
        raise InputError(
            f"{model}: no node has cpus, so no pod fits anywhere. "
            "Train again with a --topology file that has a cpus column."
        )
    listed, repeated = read_pods(pods, options)
    frame = load_telemetry(state, options).frame
    readings = _without_frozen(_state_of(locations, latest_readings(frame), state), frame, models)
    warn_about(f"listed more than once in {pods}, and taken once", repeated)
    warn_about(
        f"no cpu in {pods}, so counted as {UNREQUESTED_CORES:g} cores",
        [pod.name for pod in listed if not pod.cores],
    )
    if not any(each.gpus for each in locations.values()):
        warn_about(
            f"gpu in {pods} is ignored, as the topology has no gpus",
            [pod.name for pod in listed if pod.gpus],
        )
        listed = [pod._replace(gpus=0.0) for pod in listed]
    running = [(pod.node, pod.demand) for pod in listed if pod.node]
    warn_about(
        f"not in the model, though pods in {pods} run there and stay",
        sorted({node for node, _ in running} - locations.keys()),
    )

    fleet = settled_fleet(models, readings, policy, running)
    movable = (
        RunningPod.on(fleet, pod.name, pod.node, pod.demand)
        for pod in listed
        if pod.node and pod.node in locations
    )
    rules, was_kelvin = Rules(fleet), _hottest_kelvin(fleet)
    # This evicts nothing, and whoever asks for moves may want them for the inlets' sake.
    rules.prices_headroom = True
    plan = plan_moves(fleet, movable, moves, rules)
    moved = {move.pod.uid: move.destination for move in plan.moves}
    pending = {pod.name: pod.demand for pod in listed if not pod.node}
    with stderr.status(f"Placing {len(pending):,} pods"):
        demands = list(pending.values())
        if consolidate:
            placed, fleet = pack(plan.after, demands)
        else:
            placed = list(place_in_order(plan.after, demands))
    placements = dict(zip(pending, placed, strict=True))
    _print_csv(
        [(pod.name, moved.get(pod.name, pod.node) or placements[pod.name].node) for pod in listed]
    )
    if moves:
        _summarise_moves(plan, was_kelvin, len(running))
    _summarise(placements, policy)
    if consolidate:
        _summarise_stopped(fleet)


def _state_of(
    locations: Mapping[str, Location], latest: Mapping[str, Reading], state: Path
) -> dict[str, Reading]:
    """The readings of the model's nodes."""
    from coldaisle_models.hall.readings import STALE_SECONDS

    readings = {node: reading for node, reading in latest.items() if node in locations}
    if not readings:
        raise InputError(
            f"{state}: none of its nodes is in the model. It has {some_of(sorted(latest))}, "
            f"and the model has {some_of(sorted(locations))}."
        )
    now = max(reading.observed_at for reading in readings.values())
    fresh = {node for node, reading in readings.items() if reading.is_fresh(now)}
    loaded = {node for node in fresh if readings[node].cpu_utilization is not None}
    servers = {node for node, location in locations.items() if location.cpus}
    warn_about(
        f"in {state} but not in the model, so ignored", sorted(latest.keys() - readings.keys())
    )
    warn_about(
        f"no row in the last {STALE_SECONDS:g} s of {state}, so used last",
        sorted(servers - fresh),
    )
    warn_about(
        f"no cpu_utilization in {state}, so used last, as loaded only by the pods listed",
        sorted(servers & fresh - loaded),
    )
    warn_about("no cpus in the topology, so given no pods", sorted(loaded - servers))
    return readings


def _without_frozen(
    readings: Mapping[str, Reading], frame: pl.DataFrame, models: Sequence[ZoneModel]
) -> dict[str, Reading]:
    """The readings without the inlets that training or the earlier rows show to be frozen."""
    from coldaisle_models.files.telemetry.grid import to_history
    from coldaisle_models.hall.frozen_inlets import without_frozen_inlets

    stuck: dict[str, float] = {}
    for manifest in (model.manifest for model in models):
        history = without_frozen_inlets(to_history(frame, manifest.locations))
        stuck |= {**manifest.frozen_inlets_celsius, **history.frozen_celsius}
    frozen = sorted(n for n in stuck.keys() & readings if readings[n].inlet_celsius == stuck[n])
    warn_about("frozen inlets, which are estimated instead", frozen)
    return {**readings, **{node: replace(readings[node], inlet_celsius=None) for node in frozen}}


def _print_csv(rows: Sequence[tuple[str, str | None]]) -> None:
    """Print the rows in UTF-8, as the names came, whatever the locale."""
    sys.stdout.buffer.write(as_csv([("pod", "node"), *rows]).encode())
    sys.stdout.flush()


def _summarise_moves(plan: Plan, was_kelvin: float, running: int) -> None:
    watts, uncertainty_watts = plan.gain
    outcome = (
        f"predicted to save {watts:z,.0f} ± {uncertainty_watts:,.0f} W, "
        f"and to change the hottest inlet by {_hottest_kelvin(plan.after) - was_kelvin:+z.1f} K"
        if plan.moves
        else "no plan gains more than its uncertainty"
    )
    stderr.print(f"Moved {len(plan.moves):,} of {running:,} running pods: {outcome}")


def _hottest_kelvin(fleet: Fleet) -> float:
    """Over its redline."""
    from coldaisle_models.rebalancing.gain import excess_kelvin

    return max(float(excess_kelvin(zone).max()) for zone in fleet.zones)


def _summarise_stopped(fleet: Fleet) -> None:
    from coldaisle_models.node_power.choice.cost import saved_watts

    servers = sum(zone.physics.is_server.sum() for zone in fleet.zones)
    stopped = servers - len(fleet.running_servers())
    watts = sum(saved_watts(zone, zone.stopped) for zone in fleet.zones)
    stderr.print(
        f"{stopped:,} of {servers:,} nodes can be switched off: predicted to save {watts:,.0f} W"
    )


def _summarise(placements: Mapping[str, Placed], policy: ZonePolicy) -> None:

    unplaced = [pod for pod, placement in placements.items() if placement.node is None]
    too_hot = [pod for pod, placement in placements.items() if placement.node and placement.broken]
    stderr.print(f"Placed {len(placements) - len(unplaced):,} of {len(placements):,} pods")
    warn_about(f"past the redline of {policy.redline_celsius:g} °C, on the least bad node", too_hot)
    warn_about(f"no node has room under the ceiling of {policy.utilization_ceiling:g}", unplaced)
