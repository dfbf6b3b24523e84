"""What one plan of a zone hands to the next, and how that is stored."""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from coldaisle_models.node_power.forecast import AMOUNTS, SLOTS, RequestHistory
from coldaisle_models.node_power.nodes import ZoneNodes
from coldaisle_models.node_power.snapshot import PowerNode, PowerPod
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.schema import Schema

_DAY_SECONDS = 86_400.0

_REPLACEMENT_SECONDS = 600.0
"""A pod that starts this near to the end of an evicted sibling may be its replacement."""

_MOST_STORED_KINDS = 16
"""Those of the most nodes. Each takes up to 50 kB, and a ConfigMap holds 1 MiB."""


@dataclass(frozen=True)
class Memory:
    histories: Mapping[str, RequestHistory] = field(default_factory=dict)
    """By kind of node, the commonest first, and last those that are gone."""
    empty_since: Mapping[str, float] = field(default_factory=dict)
    stopped_at: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each node's stops of the last day."""
    leaving: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By draining node, the owners of its movable pods."""
    left_at: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By owner, when some of those went in the last day."""

    def having_seen(self, zone: ZoneNodes) -> "Memory":
        now = zone.now
        stopped_at, left_at = _of_last_day(self.stopped_at, now), _of_last_day(self.left_at, now)
        empty_since = {}
        for name, node in zip(zone.names, zone.nodes, strict=True):
            if name in self.leaving:
                for owner in Counter(self.leaving[name]) - Counter(_owners(node)):
                    left_at.setdefault(owner, []).append(now)
            if node.state is NodeState.STOPPED:
                if node.since not in stopped_at.get(name, ()) and now - node.since < _DAY_SECONDS:
                    stopped_at.setdefault(name, []).append(node.since)
            elif not node.pods and node.state in (NodeState.RUNNING, NodeState.DRAINING):
                empty_since[name] = min(self.empty_since.get(name, now), now)
        histories = {
            kind: self.histories.get(kind, RequestHistory()).with_requests(
                zone.workload[members].sum(axis=0), now, zone.boot_seconds
            )
            for kind, members in zone.kinds.items()
        }
        # A kind may come back, as when a workload that selects on a label is deployed anew.
        gone = [kind for kind in self.histories if kind not in histories]
        histories |= {kind: self.histories[kind] for kind in gone[:_MOST_STORED_KINDS]}
        return Memory(histories, empty_since, stopped_at, {}, left_at)

    def emptying(self, zone: ZoneNodes, indexes: Iterable[int]) -> "Memory":
        return replace(self, leaving={zone.names[n]: _owners(zone.nodes[n]) for n in indexes})

    def may_have_moved(self, pod: PowerPod) -> bool:
        """Whether it may replace a pod that was evicted from a draining node in the last day."""
        times = self.left_at.get(pod.owner or "", ())
        return any(abs(pod.started_at - at) <= _REPLACEMENT_SECONDS for at in times)

    def dumps(self) -> str:
        histories = {
            kind: _StoredHistory(slot=each.slot, peaks=_pack(each.peaks), rises=_pack(each.rises))
            for kind, each in list(self.histories.items())[:_MOST_STORED_KINDS]
        }
        return _Stored.model_validate(vars(self) | {"histories": histories}).model_dump_json()

    @classmethod
    def loads(cls, text: str) -> "Memory":
        """Raises ValueError for text that is damaged, or of a later version."""
        stored = _Stored.model_validate_json(text)
        histories = {
            kind: RequestHistory(each.slot, _unpack(each.peaks), _unpack(each.rises))
            for kind, each in stored.histories.items()
        }
        return cls(histories, stored.empty_since, stored.stopped_at, stored.leaving, stored.left_at)


class _StoredHistory(Schema):
    slot: int
    peaks: str
    rises: str
    """Little-endian 32-bit floats, deflated, in base64."""


class _Stored(Schema):
    version: Literal[1] = 1
    histories: dict[str, _StoredHistory]
    empty_since: dict[str, float]
    stopped_at: dict[str, list[float]]
    leaving: dict[str, list[str]]
    left_at: dict[str, list[float]]


def _owners(node: PowerNode) -> list[str]:
    return [pod.owner or "" for pod in node.pods if pod.may_move]


def _of_last_day(times: Mapping[str, Sequence[float]], now: float) -> dict[str, list[float]]:
    recent = {key: [at for at in each if now - at < _DAY_SECONDS] for key, each in times.items()}
    return {key: each for key, each in recent.items() if each}


def _pack(values: Floats) -> str:
    return base64.b64encode(zlib.compress(values.astype("<f4").tobytes())).decode()


def _unpack(text: str) -> Floats:
    try:
        values = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4")
    except zlib.error as error:
        raise ValueError(f"the history of requests is damaged: {error}") from None
    return values.reshape(SLOTS, len(AMOUNTS)).astype(float)
