"""Counts the pods that were bound after an answer which reached the scheduler in time."""

from asyncio import BaseTransport
from collections import Counter

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.process.heartbeat import binding_second

_MAX_UNBOUND_PODS = 20_000


class AnsweredPods:
    """The count of those pods, by second.

    A scheduler that gives up on a call closes the connection, before it binds the pod.
    """

    def __init__(self) -> None:
        self.pods = 0
        self.last_second: int | None = None
        self.by_second: Counter[int] = Counter()
        self._answers: dict[str, BaseTransport | None] = {}
        """By the pod's UID. None once the answer is known to have arrived."""

    def answered(self, uid: str, connection: BaseTransport | None) -> None:
        if connection:
            self._answers[uid] = connection
        else:
            self._answers.pop(uid, None)

    def put_pod(self, item: Json) -> None:
        uid = item["metadata"]["uid"]
        if uid in self._answers and item["spec"].get("nodeName"):
            has_arrived = _has_arrived(self._answers.pop(uid))
            if has_arrived and (second := binding_second(item)):
                self.pods += 1
                self.by_second[second] += 1
                self.last_second = second

    def drop_pod(self, uid: str) -> None:
        self._answers.pop(uid, None)

    def settle(self, forget_before: float) -> None:
        """Note which answers have arrived, and forget the old counts.

        A pod can wait minutes for a volume, and an idle connection is closed meanwhile.
        """
        arrived = [uid for uid, each in self._answers.items() if _has_arrived(each)]
        self._answers = dict.fromkeys(arrived[-_MAX_UNBOUND_PODS:])
        for second in [each for each in self.by_second if each < forget_before]:
            del self.by_second[second]


def _has_arrived(connection: BaseTransport | None) -> bool:
    return connection is None or not connection.is_closing()
