"""Sends the scheduler only the best scores of a large offer, where the others cannot matter.

Every node is judged and scored. But decoding a thousand scores takes the scheduler longer than
making them takes, and a node that the reply leaves out simply gets 0. The lesser scores decide only
when something outvotes the best ones, so all are sent whenever that is in sight.
"""

from collections.abc import Sequence

import numpy as np

from coldaisle_cluster.api import Json

SHORTLIST_NODES = 100
LARGE_OFFER_NODES = 500

OUTVOTED_SECONDS = 600.0
"""Taints and other pods' affinities do not show in a request, only in a pod that lands elsewhere.
After one has, every score is sent for this long."""

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def has_preferences(pod: Json) -> bool:
    spec = pod["spec"]
    affinities = (spec.get("affinity") or {}).values()
    spreads = spec.get("topologySpreadConstraints") or ()
    return any((each or {}).get(_PREFERRED) for each in affinities) or any(
        each.get("whenUnsatisfiable") == "ScheduleAnyway" for each in spreads
    )


def shortlist(nodes: Sequence[str], scores: Sequence[int]) -> tuple[Sequence[str], Sequence[int]]:
    if len(nodes) < LARGE_OFFER_NODES:
        return nodes, scores
    best = np.frombuffer(bytes(scores), np.uint8).argsort(kind="stable")[-SHORTLIST_NODES:].tolist()
    return [nodes[index] for index in best], [scores[index] for index in best]
