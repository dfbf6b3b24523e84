"""What node power means for a node, and for a pod that waits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from coldaisle.views.rack_map.power import PowerStep, ZoneSaving
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.zone_power import SWITCHING
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import Schema, moment
from coldaisle_models.support.text import counted, first_few, utc_minute

_PLANS = {
    "Stop": "it is empty and not needed",
    "Drain": "it is not needed, and stops once it is empty",
    "Start": "it is needed again",
    "Needed": "the pods need its room",
    "Reserve": "it is part of the reserve",
    "Spreading": "replicas need it to spread",
    "NeededSoon": "it would not stay off long enough to repay its boot",
    "UnmovablePods": "it has pods that will not be evicted",
    "RecentlyMovedPods": "its pods have been moved lately",
    "RecentlyStarted": "it has not been on for minOnSeconds",
    "StoppedTooOften": "it has reached maxStopsPerDay",
    "Unusable": "it is not ready, or is cordoned",
    "NotEmpty": "it still has pods",
    "NotIdleYet": "it has not been empty for idleSeconds",
    "OthersStopping": "a tenth of the zone is stopping already",
    "NoNodePower": "it has no NodePower",
    "ControlPlane": "it belongs to the control plane",
    "OptedOut": "an annotation keeps it on",
    "Cordoned": "somebody else has cordoned it",
    "RunsColdaisle": "it runs Coldaisle",
    "LocalVolume": "it holds a local volume",
    "StorageDaemon": "it runs a storage daemon",
    "StartedByHand": "a person started it. `kubectl coldaisle power release` lets it stop",
    "KeptOn": "it is kept on for a time",
}
_ACTIONS = ("Stop", "Drain", "Start")


class NodeSwitching(Schema):
    """A node's part in switching. All but `step` is absent in a zone without `spec.power`."""

    step: PowerStep | None = None
    mode: str | None = None
    plan: str | None = None
    """Stop, Drain, Start, or why it stays on."""
    hold: str | None = None
    """Why its zone stops no node."""
    saving: ZoneSaving | None = None


class AwaitedNode(Schema):
    """A node that is off or booting, and would have room for a pod."""

    node: str
    step: PowerStep
    ready_at: datetime | None = None
    """When it should have booted, by how long it took the last time."""


def node_switching(
    store: ClusterStore, powers: Mapping[str, NodePower], name: str
) -> NodeSwitching | None:
    if (node := store.nodes.get(name)) is None:
        return None
    step = PowerStep.of(node, powers.get(name))
    zone = store.zones.get(node.annotated.location.zone)
    if not (zone and zone.spec.power):
        return NodeSwitching(step=step) if step else None
    power, conditions = zone.status.power, zone.status.conditions
    holds = (
        each.message for each in conditions if each.type == SWITCHING and each.status != "True"
    )
    return NodeSwitching(
        step=step,
        mode=zone.spec.power.mode,
        plan=power and power.by_node().get(name),
        hold=next(holds, None),
        saving=power and ZoneSaving.of(power),
    )


def awaited_nodes(
    store: ClusterStore, powers: Mapping[str, NodePower], pod: PodInfo
) -> tuple[AwaitedNode, ...]:
    """Those that are booting come first, and those that have failed last."""
    steps = {
        name: step
        for name, node in store.nodes.items()
        if (step := PowerStep.of(node, powers.get(name))) and step.is_out
    }
    if not steps:
        return ()
    as_if_running = NodeTable({name: node.as_if_running() for name, node in store.nodes.items()})
    fitting = check_fit(replace(store.scheduler_cache(), nodes=as_if_running), pod).nodes
    found = [
        AwaitedNode(node=name, step=steps[name], ready_at=_ready_at(powers.get(name)))
        for name in sorted(steps.keys() & fitting)
    ]
    return tuple(sorted(found, key=lambda each: (not is_booting(each), each.step.has_failed)))


def is_booting(awaited: AwaitedNode) -> bool:
    return awaited.step.state is NodeState.STARTING


def _ready_at(power: NodePower | None) -> datetime | None:
    if not (power and power.state is NodeState.STARTING):
        return None
    since, seconds = power.status.since, power.status.boot_seconds
    return moment(since.timestamp() + seconds) if since and seconds else None


def node_facts(switching: NodeSwitching) -> Iterator[tuple[str, str]]:
    if switching.step:
        yield "Power:", _step(switching.step)
    if plan := switching.plan:
        why = f": {_PLANS[plan]}" if plan in _PLANS else ""
        said = f"{plan.lower()}{why}" if plan in _ACTIONS else f"stay on ({plan}){why}"
        yield "Plan:" if switching.mode == "Switch" else "Recommended:", said
    if switching.hold:
        yield "Zone is held:", switching.hold
    if switching.saving:
        yield "Zone has saved:", str(switching.saving)


def waiting_for(awaited: tuple[AwaitedNode, ...]) -> str:
    """For a pod that has no node, and fits on those."""
    first = awaited[0]
    if booting := [each.node for each in awaited if is_booting(each)]:
        due = f" It should be Ready at {utc_minute(first.ready_at)}." if first.ready_at else ""
        others = f" So would {first_few(booting[1:])}." * (len(booting) > 1)
        return (
            f"It waits for a boot. {first.node} would have room.{others} "
            f"{first.node} is {_step(first.step)}{due}"
        )
    names = first_few([each.node for each in awaited])
    fits = (
        f"It would fit on {counted(len(awaited), 'node')} that Coldaisle has switched off: {names}."
    )
    if first.step.has_failed:
        return f"{fits} But {first.node} is {_step(first.step)}"
    return f"{fits} If the operator starts none, run `kubectl coldaisle power start {first.node}`."


def _step(step: PowerStep) -> str:
    since = f" since {utc_minute(step.since)}" if step.since else ""
    reason = f" ({step.reason})" if step.reason else ""
    return f"{step.state}{since}{reason}. {step.message or ''}".rstrip()
