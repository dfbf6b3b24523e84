"""Whether the release's accounts may do their jobs."""

from coldaisle.plugin.doctor.collect.rights import EVICTION, granted
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, Finding, Findings, passed
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_models.support.text import counted
from coldaisle_operator.reporting.conditions import find

_OWN_HOLDS = ("Draining", "StaleData", "RemovedFromValues")
"""The other reasons for which a zone moves nothing are each some check's finding."""


def rights(snapshot: Snapshot) -> Findings:
    given = set(granted(known(snapshot.installation.release)))
    if denied := [each for each in known(snapshot.installation.denied) if each in given]:
        yield Finding(
            ERROR,
            "RightMissing",
            f"The release's accounts lack {counted(len(denied), 'right')} that the chart gives.",
            "Restore its roles and bindings:",
            snapshot.upgrade(),
            [str(each) for each in denied],
        )
    yield passed("The release's accounts have those that they need.")


def eviction(snapshot: Snapshot) -> Findings:
    zones = known(snapshot.zones)
    evicting = [name for name, zone in zones.items() if zone.spec.rebalancing.mode == "Evict"]
    if not evicting:
        yield passed("No zone asks for it.")
        return
    if snapshot.is_shadow:
        yield Finding(
            NOTE, "EvictionOffInShadow", "In shadow mode no zone evicts.", objects=evicting
        )
        return
    holds = {name: find(zones[name].status.conditions, "Rebalancing") for name in evicting}
    denied = snapshot.installation.denied
    # A user who may not ask about others' rights can still see what the operator was told.
    was_refused = isinstance(denied, UnreadError) and any(
        each and each.reason == "EvictionNotPermitted" for each in holds.values()
    )
    if was_refused or set(EVICTION) & set(known(denied)):
        yield Finding(
            ERROR,
            "EvictionNotPermitted",
            f"{counted(len(evicting), 'zone', 'is', 'are')} in the mode Evict, but the operator "
            "has no right to evict, so it only recommends.",
            "",
            snapshot.upgrade("rebalancing.allowEviction=true"),
            evicting,
        )
    for name, hold in holds.items():
        if hold and hold.reason in _OWN_HOLDS:
            yield Finding(NOTE, hold.reason, f"Zone {name} moves no pod for now. {hold.message}")
    yield passed(f"{counted(len(evicting), 'zone', 'asks', 'ask')} for it, and the operator may.")
