"""The taints, cordon and label that a Node carries while Coldaisle switches it.

Each mark names Coldaisle, so that only its own are ever undone.
"""

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.state.snapshot import NodeState

POWER_TAINT = f"{GROUP}/power"
"""Its value is the node's state."""

CORDON_ANNOTATION = f"{GROUP}/cordoned"
POWER_MANAGER = "coldaisle-power"
"""The field manager under which the marks are written."""

EXCLUDE_DISRUPTION_LABEL = "node.kubernetes.io/exclude-disruption"
"""Keeps a node out of the share of unready nodes at which eviction from failed ones slows."""

_OURS = "coldaisle"
_LEAVING = {"key": "ToBeDeletedByClusterAutoscaler", "value": _OURS, "effect": "NoSchedule"}
"""The one taint by which load balancers and the usual alerts know that a node goes on purpose."""

OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "value": _OURS, "effect": "NoExecute"}
"""Frees the pods that no kubelet is left to end. It is safe only on a node that is off."""

AWAY = (NodeState.STOPPING, NodeState.STOPPED, NodeState.STARTING)
"""The states in which a node is cordoned, and may be down."""

# A starting node must take the DaemonSets' pods, without which it may never be Ready.
_EFFECTS = {
    NodeState.DRAINING: "PreferNoSchedule",
    NodeState.STOPPING: "NoSchedule",
    NodeState.STOPPED: "NoSchedule",
    NodeState.STARTING: "PreferNoSchedule",
}


def is_power_taint(key: str, value: str | None) -> bool:
    return key == POWER_TAINT or (
        value == _OURS and key in (_LEAVING["key"], OUT_OF_SERVICE["key"])
    )


def marked_state(node: Json) -> NodeState:
    """The state that a Node's taint shows. A node that has Failed carries none."""
    values = {each.get("value") for each in _taints(node) if each["key"] == POWER_TAINT}
    return next((state for state in _EFFECTS if state in values), NodeState.RUNNING)


def is_marked(node: Json) -> bool:
    label = (node["metadata"].get("labels") or {}).get(EXCLUDE_DISRUPTION_LABEL)
    has_taint = any(is_power_taint(each["key"], each.get("value")) for each in _taints(node))
    return has_taint or label == _OURS or _notes_cordon(node)


def has_our_cordon(node: Json) -> bool:
    """False too once somebody has lifted it and put their own in its place."""
    metadata = node["metadata"]
    if not (_is_unschedulable(node) and _notes_cordon(node)):
        return False
    managers = {
        entry.get("manager")
        for entry in metadata.get("managedFields") or ()
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    return managers <= {POWER_MANAGER}


def was_uncordoned(node: Json) -> bool:
    """Whether somebody else has lifted Coldaisle's cordon."""
    return _notes_cordon(node) and not _is_unschedulable(node)


def marks_patch(node: Json, state: NodeState, *, is_out_of_service: bool = False) -> Json | None:
    """The merge patch that gives a Node the marks of a state, or None if it has just those.

    It applies only to this version of the Node, since it replaces the list of taints whole.
    """
    metadata, is_cordoned = node["metadata"], state in AWAY
    changes: Json = {}
    spec: Json = {}
    taints = _taints_for(node, state, is_out_of_service)
    if sorted(map(_identity, taints)) != sorted(map(_identity, _taints(node))):
        spec["taints"] = taints or None

    if is_cordoned and not _is_unschedulable(node):
        spec["unschedulable"], changes["annotations"] = True, {CORDON_ANNOTATION: "true"}
    elif not is_cordoned and _notes_cordon(node):
        changes["annotations"] = {CORDON_ANNOTATION: None}
        if has_our_cordon(node):
            spec["unschedulable"] = None

    label = (metadata.get("labels") or {}).get(EXCLUDE_DISRUPTION_LABEL)
    if label == (None if is_cordoned else _OURS):
        changes["labels"] = {EXCLUDE_DISRUPTION_LABEL: _OURS if is_cordoned else None}
    if not (changes or spec):
        return None
    return {"metadata": changes | {"resourceVersion": metadata["resourceVersion"]}, "spec": spec}


def _taints_for(node: Json, state: NodeState, is_out_of_service: bool) -> list[Json]:
    others = [each for each in _taints(node) if not is_power_taint(each["key"], each.get("value"))]
    ours: list[Json] = []
    if effect := _EFFECTS.get(state):
        ours.append({"key": POWER_TAINT, "value": state.value, "effect": effect})
    if effect == "NoSchedule":
        ours.append(_LEAVING)
    if is_out_of_service:
        ours.append(OUT_OF_SERVICE)
    taken = {each["key"] for each in others}
    return others + [each for each in ours if each["key"] not in taken]


def _identity(taint: Json) -> tuple[str, str, str]:
    return taint["key"], taint.get("value") or "", taint["effect"]


def _taints(node: Json) -> list[Json]:
    return (node.get("spec") or {}).get("taints") or []


def _notes_cordon(node: Json) -> bool:
    return CORDON_ANNOTATION in (node["metadata"].get("annotations") or {})


def _is_unschedulable(node: Json) -> bool:
    return bool((node.get("spec") or {}).get("unschedulable"))
