"""The wire format of kube-scheduler's extender calls."""

from collections.abc import Collection, Mapping, Sequence
from typing import Self

import orjson
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.quantities import MAX_CORES

MAX_NODES = 20_000
MAX_NAME_LENGTH = 253


class _Arguments(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, str_max_length=MAX_NAME_LENGTH)

    pod: Json

    @classmethod
    def parse(cls, body: bytes) -> Self:
        return cls.model_validate(orjson.loads(body))

    def pending_pod(self) -> PodInfo:
        pod = PodInfo.of(self.pod)
        if max(pod.demand.requested_cores, pod.demand.requested_gpus) >= MAX_CORES:
            raise ValueError(f"the pod requests {MAX_CORES:,} or more CPUs or GPUs")
        texts = (pod.uid, pod.name, pod.owner, pod.workload)
        if any(len(text or "") > 2 * MAX_NAME_LENGTH for text in texts):
            raise ValueError("the pod or its owner has a longer name or UID than Kubernetes allows")
        return pod


class ExtenderArgs(_Arguments):
    """The arguments of filter and prioritize: names with `nodeCacheCapable`, else whole Nodes."""

    node_names: list[str] | None = Field(default=None, max_length=MAX_NODES, fail_fast=True)
    nodes: Json | None = None

    def names(self) -> list[str]:
        if self.node_names is not None:
            return self.node_names
        if self.nodes is None:
            raise ValueError("neither NodeNames nor Nodes is given")
        names = [node["metadata"]["name"] for node in self.nodes.get("items") or ()]
        return ExtenderArgs.model_validate({"Pod": {}, "NodeNames": names}).names()

    def filter_reply(self, passed: Sequence[str], refusals: Mapping[str, str]) -> bytes:
        # Preemption picks victims by the built-in filters, which already pass these nodes. So it
        # cannot resolve a refusal, and must not try.
        reply: Json = {"FailedNodes": {}, "FailedAndUnresolvableNodes": refusals, "Error": ""}
        if self.node_names is not None:
            return orjson.dumps(reply | {"NodeNames": passed})
        kept, items = set(passed), (self.nodes or {}).get("items") or ()
        whole = [node for node in items if node["metadata"]["name"] in kept]
        return orjson.dumps(reply | {"Nodes": {"items": whole}})


def prioritize_reply(nodes: Sequence[str], scores: Sequence[int]) -> bytes:
    pairs = zip(nodes, scores, strict=True)
    return orjson.dumps([{"Host": node, "Score": score} for node, score in pairs])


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
