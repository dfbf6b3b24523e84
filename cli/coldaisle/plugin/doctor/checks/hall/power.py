"""Whether the zones that ask to switch nodes can, and which nodes have failed."""

from collections.abc import Mapping

from coldaisle.plugin.doctor.collect.rights import SWITCHING
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import placeholder
from coldaisle.plugin.doctor.unread import UnreadError, known, known_or
from coldaisle_cluster.node_power.steps import has_failed
from coldaisle_cluster.resources import CoolingZone, NodePower, zone_power
from coldaisle_cluster.resources.node_power import START_FINALIZER
from coldaisle_models.support.text import counted
from coldaisle_operator.reporting.conditions import find

_NOT_PERMITTED = "SwitchingNotPermitted"


def power(snapshot: Snapshot) -> Findings:
    if not is_in_use(snapshot):
        yield passed("No zone asks to switch nodes off.")
        return
    powers = known(snapshot.powers)
    zones = {name: zone for name, zone in known(snapshot.zones).items() if zone.spec.power}
    yield from _failures(powers, snapshot)
    if orphans := sorted(powers.keys() - known(snapshot.nodes).keys()):
        message = f"{counted(len(orphans), 'NodePower', 'has', 'have')} the name of no Node."
        fix = "Name each after its node, or delete it."
        yield Finding(WARNING, "NodePowerWithoutNode", message, fix, objects=orphans)
    for zone in zones.values():
        yield from _zone(zone, powers, snapshot)
    yield from _rights([name for name, zone in zones.items() if _switches(zone)], snapshot)
    switching = sum(map(_switches, zones.values()))
    yield passed(
        f"{counted(switching, 'zone', 'is', 'are')} in the mode Switch, and no node has failed."
    )


def is_in_use(snapshot: Snapshot) -> bool:
    """Who switches no nodes needs neither the CRD nor the right to list NodePowers."""
    powers = known_or(snapshot.powers, {})
    return bool(powers) or any(zone.spec.power for zone in known(snapshot.zones).values())


def owed_a_start(snapshot: Snapshot) -> list[str]:
    """The nodes that Coldaisle has cordoned or stopped, and not handed back."""
    powers, nodes = known_or(snapshot.powers, {}), known_or(snapshot.nodes, {})
    held = {
        name for name, each in powers.items() if START_FINALIZER in (each.metadata.finalizers or ())
    }
    return sorted(held | {name for name, node in nodes.items() if node.has_our_cordon})


def lacks_right_to_switch(snapshot: Snapshot) -> bool:
    denied = snapshot.installation.denied
    # A user who may not ask about others' rights can still see what the operator was told.
    if isinstance(denied, UnreadError) and any(
        (told := find(zone.status.conditions, zone_power.SWITCHING))
        and told.reason == _NOT_PERMITTED
        for zone in known(snapshot.zones).values()
    ):
        return True
    return SWITCHING in known(denied)


def _switches(zone: CoolingZone) -> bool:
    return zone.spec.power is not None and zone.spec.power.mode == "Switch"


def _failures(powers: Mapping[str, NodePower], snapshot: Snapshot) -> Findings:
    failed = sorted(name for name, each in powers.items() if has_failed(each))
    down = snapshot.store.down_nodes()

    def lines(names: list[str]) -> list[str]:
        return [f"{n}: {powers[n].status.reason}. {powers[n].status.message}" for n in names]

    if lost := [name for name in failed if name in down]:
        yield Finding(
            ERROR,
            "NodeNotStarted",
            f"{counted(len(lost), 'node', 'is', 'are')} down, and the operator cannot start them.",
            "Mend each machine or its BMC, and then:",
            [snapshot.shell.kubectl("coldaisle", "power", "start", *lost)],
            lines(lost),
        )
    if left_on := [name for name in failed if name not in down]:
        message = f"The operator has failed to stop {counted(len(left_on), 'node')}."
        fix = "Mend each cause. The node stays in use, and is tried again."
        yield Finding(WARNING, "NodeNotStopped", message, fix, objects=lines(left_on))


def _zone(zone: CoolingZone, powers: Mapping[str, NodePower], snapshot: Snapshot) -> Findings:
    name = zone.metadata.name
    nodes = [n for n in snapshot.store.nodes.values() if n.annotated.location.zone == name]
    bare = sorted(n.name for n in nodes if n.name not in powers and not n.must_stay_on)
    if nodes and not any(node.name in powers for node in nodes):
        yield Finding(
            WARNING if _switches(zone) else NOTE,
            "ZoneWithoutNodePowers",
            f"No node of zone {name} has a NodePower, so none can be stopped.",
            "Make them from an inventory with the column power_url, or with --power-url:",
            [snapshot.shell.kubectl("coldaisle", "topology", "import", placeholder("FILE"))],
        )
    elif bare:
        message = f"In zone {name}, {counted(len(bare), 'node', 'has', 'have')} no NodePower."
        yield Finding(NOTE, "NoNodePower", f"{message} Those stay on.", objects=bare)
    hold = find(zone.status.conditions, zone_power.SWITCHING)
    if hold and hold.status != "True" and hold.reason != _NOT_PERMITTED:
        yield Finding(NOTE, "SwitchingHeld", f"Zone {name}: {hold.message}")


def _rights(switching: list[str], snapshot: Snapshot) -> Findings:
    stopped = owed_a_start(snapshot)
    if not (switching or stopped):
        return
    if stopped and lacks_right_to_switch(snapshot):
        yield Finding(
            ERROR,
            "NodesLeftOff",
            f"The operator has stopped {counted(len(stopped), 'node')}, and has since lost the "
            "right to start any.",
            "Start them yourself:",
            [snapshot.shell.kubectl("coldaisle", "power", "start", "--all")],
            stopped,
        )
    if switching and snapshot.is_shadow:
        message = "In shadow mode no node is switched."
        yield Finding(NOTE, "SwitchingOffInShadow", message, objects=switching)
    elif switching and lacks_right_to_switch(snapshot):
        yield Finding(
            ERROR,
            _NOT_PERMITTED,
            f"{counted(len(switching), 'zone', 'is', 'are')} in the mode Switch, but the operator "
            "has no right to switch nodes, so it only recommends.",
            "",
            snapshot.upgrade("power.allowSwitching=true"),
            switching,
        )
