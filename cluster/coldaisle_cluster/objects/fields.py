"""Small readers of an object's JSON."""

from coldaisle_cluster.api.client import Json

_SYSTEM_PRIORITY = 2_000_000_000


def has_condition(item: Json, type_: str) -> bool:
    conditions = (item.get("status") or {}).get("conditions") or ()
    return any(each["type"] == type_ and each["status"] == "True" for each in conditions)


def is_ready(pod: Json) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and has_condition(pod, "Ready")


def controller(pod: Json) -> Json:
    owners = pod["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), {})


def is_critical(pod: Json) -> bool:
    return (pod["spec"].get("priority") or 0) >= _SYSTEM_PRIORITY
