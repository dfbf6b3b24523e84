"""The wire format of kube-scheduler's extender calls."""

from collections.abc import Collection, Container, Mapping, Sequence
from itertools import filterfalse
from typing import Self

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from coldaisle_cluster.api import Json
from coldaisle_cluster.pods import PodFacts
from coldaisle_cluster.quantities import MAX_CORES
from coldaisle_models.placement.scores import TOP_SCORE

MAX_NODES = 20_000
MAX_NAME_LENGTH = 253

_NO_NAMES = b',"NodeNames":[]}'
_DIGITS = np.array([b"%2d" % score for score in range(TOP_SCORE + 1)])


class _Arguments(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, str_max_length=MAX_NAME_LENGTH)

    pod: Json

    @classmethod
    def parse(cls, body: bytes) -> Self:
        return cls.model_validate(orjson.loads(body))

    def pending_pod(self) -> PodFacts:
        pod = PodFacts.of(self.pod | {"status": {}}, now=0.0)
        if max(pod.demand.requested_cores, pod.demand.requested_gpus) >= MAX_CORES:
            raise ValueError(f"the pod requests {MAX_CORES:,} or more CPUs or GPUs")
        texts = (pod.uid, pod.name, pod.owner, pod.workload)
        if any(len(text or "") > 2 * MAX_NAME_LENGTH for text in texts):
            raise ValueError("the pod or its owner has a longer name or UID than Kubernetes allows")
        return pod


class Offer(_Arguments):
    """The arguments of filter and prioritize: names with `nodeCacheCapable`, else whole Nodes."""

    node_names: list[str] | None = Field(default=None, max_length=MAX_NODES, fail_fast=True)
    nodes: Json | None = None

    def names(self) -> list[str]:
        if self.node_names is not None:
            return self.node_names
        if self.nodes is None:
            raise ValueError("neither NodeNames nor Nodes is given")
        names = [node["metadata"]["name"] for node in self.nodes.get("items") or ()]
        return Offer.model_validate({"Pod": {}, "NodeNames": names}).names()

    def without(self, refused: Container[str]) -> list[Json]:
        """The whole Nodes that are left."""
        items = (self.nodes or {}).get("items") or ()
        return [node for node in items if node["metadata"]["name"] not in refused]


class Dialogue:
    """The scheduler asks prioritize about exactly the names that filter has just passed. Knowing
    them by their bytes spares parsing, checking and hashing thousands of names again."""

    def __init__(self) -> None:
        self._passed: list[str] = []
        self._ending = _NO_NAMES

    def filter_reply(self, offer: Offer, refusals: Mapping[str, str]) -> bytes:
        # Preemption picks victims by the built-in filters, which already pass these nodes. So it
        # cannot resolve a refusal, and must not try.
        reply: Json = {"FailedNodes": {}, "FailedAndUnresolvableNodes": refusals, "Error": ""}
        if (names := offer.node_names) is None:
            return orjson.dumps(reply | {"Nodes": {"items": offer.without(refusals)}})
        self._passed = list(filterfalse(refusals.__contains__, names)) if refusals else names
        self._ending = b',"NodeNames":%s}' % orjson.dumps(self._passed)
        return orjson.dumps(reply)[:-1] + self._ending

    def parse_prioritize(self, body: bytes) -> Offer:
        if not body.endswith(self._ending):
            return Offer.parse(body)
        offer = Offer.parse(body[: -len(self._ending)] + _NO_NAMES)
        offer.node_names = self._passed
        return offer


def prioritize_reply(nodes: Sequence[str], scores: Sequence[int]) -> bytes:
    """Made from the list of names as a whole, which is several times quicker than node by node.

    JSON has no line break or zero byte inside a string, so one marks each gap between two names
    and the other each place for a digit.
    """
    if not nodes:
        return b"[]"
    names = orjson.dumps(nodes, option=orjson.OPT_INDENT_2).strip(b"[] \n")
    hosts = names.replace(b",\n  ", b',"Score":\0\0},{"Host":')
    reply = np.frombuffer(bytearray(b'[{"Host":%s,"Score":\0\0}]' % hosts), np.uint8)
    reply[reply == 0] = _DIGITS.take(np.frombuffer(bytes(scores), np.uint8)).view(np.uint8)
    return reply.tobytes()


class Preemption(_Arguments):
    """The arguments of preempt: victims' UIDs with `nodeCacheCapable`, else whole Pods."""

    node_name_to_meta_victims: dict[str, Json] | None = Field(default=None, fail_fast=True)
    node_name_to_victims: dict[str, Json] | None = Field(default=None, fail_fast=True)

    def victims(self) -> dict[str, list[str]]:
        if len(self._candidates()) > MAX_NODES:
            raise ValueError(f"more than {MAX_NODES:,} nodes have victims")
        return {
            node: [str(pod.get("UID") or pod["metadata"]["uid"]) for pod in each.get("Pods") or ()]
            for node, each in self._candidates().items()
        }

    def reply(self, kept: Collection[str]) -> bytes:
        victims, candidates = self.victims(), self._candidates()
        by_node = {
            node: {
                "Pods": [{"UID": uid} for uid in victims[node]],
                "NumPDBViolations": candidates[node].get("NumPDBViolations", 0),
            }
            for node in kept
        }
        return orjson.dumps({"NodeNameToMetaVictims": by_node})

    def _candidates(self) -> dict[str, Json]:
        return self.node_name_to_meta_victims or self.node_name_to_victims or {}
