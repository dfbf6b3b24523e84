"""What each CoolingZone asks for, and what stands in its way."""

import json
import shlex
from difflib import get_close_matches

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell, placeholder, placeholder_number
from coldaisle.plugin.doctor.unread import known
from coldaisle_cluster.objects.annotations import annotation_key
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_cluster.resources.cooling_zone import (
    COOLING_INCIDENT,
    OVER_POWER_CAP,
    SUPPLY_ADVISED,
)
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.support.text import counted, utc_minute
from coldaisle_operator.reporting.conditions import find

_AS_INTENDED = (Reason.AT_LIMIT, Reason.SETTLING, Reason.LEAST_POWER, Reason.PROBING)
_SETTINGS = {
    Reason.SUPPLY_UNKNOWN: (
        "fixedSupplyCelsius",
        "Give the chart a query for supply_celsius, or name the cooling units' set point:",
    ),
    Reason.BELOW_LIMITS: ("minSupplyCelsius", "Lower it to the supply air as it is today."),
}


def zones(snapshot: Snapshot) -> Findings:
    declared, shell = known(snapshot.zones), snapshot.shell
    bare = [
        name
        for name in filter(is_object_name, snapshot.zone_names)
        if name not in declared and f"{CoolingZone.plural}/{name}" not in snapshot.malformed
    ]
    for name, zone in declared.items():
        if name not in snapshot.zone_names:
            yield _without_nodes(name, bare, shell)
            continue
        yield from _conditions(zone, snapshot)
        yield from _rack_caps(zone, snapshot)
    if bare:
        yield Finding(
            NOTE,
            "NoCoolingZone",
            f"{counted(len(bare), 'zone', 'has', 'have')} no CoolingZone, and so the default "
            "limits, no advice and no rebalancing.",
            "Give each a CoolingZone:",
            _create(bare, snapshot),
            bare,
        )
    if declared or not bare:
        yield passed(f"{counted(len(declared), 'CoolingZone', 'is', 'are')} in force.")


def advice(snapshot: Snapshot) -> Findings:
    declared, advised = known(snapshot.zones), 0
    for name, zone in declared.items():
        given, why = zone.status.advice, find(zone.status.conditions, SUPPLY_ADVISED)
        if given and not given.is_valid(snapshot.now):
            yield Finding(
                WARNING,
                "AdviceExpired",
                f"The advice for zone {name} expired at {utc_minute(given.expires_at)}.",
                "The operator renews it while it runs and can write the zone's status.",
                snapshot.logs("operator"),
            )
        elif why and why.reason in _SETTINGS:
            field, fix = _SETTINGS[Reason(why.reason)]
            commands = snapshot.change_zone(name, {field: placeholder_number("CELSIUS")})
            yield Finding(WARNING, why.reason, f"Zone {name}: {why.message}", fix, commands)
        elif why and why.reason == Reason.NOT_FOLLOWED and snapshot.operator_flags("--webhook-dir"):
            fix = "See whether the cooling controller gets the set points, and obeys them."
            message = f"Zone {name}: {why.message}"
            yield Finding(WARNING, why.reason, message, fix, snapshot.logs("operator"))
        elif given and (why is None or why.reason in _AS_INTENDED):
            advised += 1
        else:
            cause = why.message if why else "The operator has given no advice yet."
            yield Finding(NOTE, "AdviceHeld", f"Zone {name}: {cause}")
    if advised or not declared:
        yield passed(f"{counted(advised, 'CoolingZone', 'has', 'have')} advice in force.")


def _without_nodes(name: str, bare: list[str], shell: Shell) -> Finding:
    key = annotation_key("zone")
    fix = "Put each of its nodes in it, or delete it."
    if meant := get_close_matches(name, bare, 1, 0.0):
        fix = f"Was it meant for zone {meant[0]}? If not, put each of its nodes in it:"
    return Finding(
        WARNING,
        "ZoneWithoutNodes",
        f"CoolingZone {name} applies to nothing: no node has {key}={name}.",
        fix,
        shell.annotate("node", [placeholder("NODE")], f"{key}={name}"),
    )


def _conditions(zone: CoolingZone, snapshot: Snapshot) -> Findings:
    name, conditions = zone.metadata.name, zone.status.conditions
    if zone.spec.paused:
        commands = snapshot.change_zone(name, {"paused": False})
        message = f"Zone {name} is paused: it moves no pod and gives no advice."
        yield Finding(WARNING, "Paused", message, "To resume:", commands)
    show = [snapshot.shell.kubectl("coldaisle", "map", "--zone", name)]
    if (incident := find(conditions, COOLING_INCIDENT)) and incident.status == "True":
        message = f"Cooling has failed in zone {name}. {incident.message}"
        yield Finding(ERROR, COOLING_INCIDENT, message, "It ends once the air has cooled.", show)
    elif (hot := find(conditions, "OverRedline")) and hot.status == "True":
        message = f"Zone {name} is over its redline. {hot.message}"
        fix = "Cool the supply air, or see what heats those inlets."
        yield Finding(WARNING, "OverRedline", message, fix, show)


def _rack_caps(zone: CoolingZone, snapshot: Snapshot) -> Findings:
    name, caps = zone.metadata.name, zone.spec.rack_power_caps_watts
    if not caps:
        return
    if (over := find(zone.status.conditions, OVER_POWER_CAP)) and over.status == "True":
        yield Finding(
            WARNING,
            OVER_POWER_CAP,
            f"Zone {name}: {over.message}",
            "Move pods out of those racks, or raise their caps if their circuits allow it.",
            [snapshot.shell.kubectl("coldaisle", "map", "--zone", name)],
            [
                f"{rack}: {watts:,.0f} W"
                for rack, watts in (zone.status.rack_watts or {}).items()
                if watts > caps.get(rack, watts)
            ],
        )
    racks = {each.location.rack for each in snapshot.members.values() if each.location.zone == name}
    if unknown := sorted(caps.keys() - racks):
        yield Finding(
            WARNING,
            "CapWithoutRack",
            f"Zone {name} caps the power of {counted(len(unknown), 'rack')} that it does not have.",
            "Spell each as the nodes' annotations do, or remove its cap:",
            snapshot.change_zone(name, {"rackPowerCapsWatts": dict.fromkeys(unknown)}),
            unknown,
        )


def _create(names: list[str], snapshot: Snapshot) -> list[str]:
    """Commands that create CoolingZones.

    They go through the chart if it is in use: Helm refuses to take over a zone that it did not
    make.
    """
    if snapshot.installation.releases == ():
        return [_create_by_hand(name, snapshot.shell) for name in names]
    return snapshot.set_zones({name: {} for name in names})


def _create_by_hand(name: str, shell: Shell) -> str:
    whole = CoolingZone(metadata=Metadata(name=name)).to_object()
    item = {key: whole[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": name}}
    text = json.dumps(item, separators=(",", ":"))
    return f"echo {shlex.quote(text)} | {shell.kubectl('create', '-f', '-')}"
