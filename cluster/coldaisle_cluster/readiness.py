"""Whether a node can be expected to report."""

from coldaisle_cluster.api import Json


def is_down(node: Json) -> bool:
    """Whether its kubelet is gone or not ready, as on a node that is switched off."""
    conditions = (node.get("status") or {}).get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
