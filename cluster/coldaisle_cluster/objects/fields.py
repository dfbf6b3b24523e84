"""Small readers of an object's JSON."""

from coldaisle_cluster.api.client import Json

_SYSTEM_PRIORITY = 2_000_000_000


def find_condition(item: Json, type_: str, status: str = "True") -> Json | None:
    conditions = (item.get("status") or {}).get("conditions") or ()
    return next((c for c in conditions if c["type"] == type_ and c["status"] == status), None)


def has_condition(item: Json, type_: str) -> bool:
    return find_condition(item, type_) is not None


def is_ready(pod: Json) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and has_condition(pod, "Ready")


def controller(pod: Json) -> Json:
    owners = pod["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), {})


def is_critical(pod: Json) -> bool:
    return (pod["spec"].get("priority") or 0) >= _SYSTEM_PRIORITY
