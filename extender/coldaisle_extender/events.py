"""Events about pods, which wait in a bounded queue for a loop that posts them one at a time."""

from collections.abc import Mapping
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_models.support.schema import moment

MAX_WAITING = 100

_COMPONENT = "coldaisle-extender"


def pod_event(
    pod: PodInfo,
    prefix: str,
    reason: str,
    message: str,
    now: float,
    annotations: Mapping[str, str] | None = None,
) -> Json:
    """An Event about the pod. It is named after the UID, so that replicas post only one."""
    namespace, _, name = pod.name.partition("/")
    involved = {"namespace": namespace, "name": name, "uid": pod.uid}
    at = moment(now).isoformat(timespec="microseconds")
    return {
        "metadata": {"name": f"{prefix}.{pod.uid}", "annotations": annotations},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", **involved},
        "type": "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": _COMPONENT},
        "firstTimestamp": at,
        "lastTimestamp": at,
        # Only an Event with these four may be kept outside its pod's namespace.
        "eventTime": at,
        "action": "Scheduling",
        "reportingComponent": _COMPONENT,
        "reportingInstance": _COMPONENT,
    }


class Outbox:
    def __init__(self) -> None:
        self._events: dict[str, Json] = {}

    def put(self, key: str, event: Json) -> None:
        """Queue the Event, unless the queue is full or one with that key is waiting."""
        if len(self._events) < MAX_WAITING:
            self._events.setdefault(key, event)

    async def post(self, api: Api, namespace: str | None = None) -> None:
        """Try once to post the oldest Event, by default to its pod's namespace."""
        if not self._events:
            return
        event = self._events.pop(next(iter(self._events)))
        namespace = namespace or event["involvedObject"]["namespace"]
        try:
            await api.create(f"/api/v1/namespaces/{namespace}/events", event)
        except ApiError as error:
            # Another replica was first.
            if error.status != HTTPStatus.CONFLICT:
                raise
