"""A pod's placement: from the extender's record of it, or decided again."""

from typing import Literal

from pydantic import ValidationError

from coldaisle.plugin.explain.state import read_state
from coldaisle.plugin.explain.switching import AwaitedNode, awaited_nodes, is_booting
from coldaisle.plugin.namespace import release_namespace
from coldaisle.plugin.reader import Reader, ReadFailure
from coldaisle.plugin.report import Report
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.fields import find_condition
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources.decisions import EVENT_PREFIX, RECORD_ANNOTATION
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_models.explanation.pod import SHOWN, explain_decision
from coldaisle_models.explanation.records import Placement
from coldaisle_models.placement.decide import decide

_NO_RECORD = "the decision is shown as it would be now"


class PodExplanation(Report):
    namespace: str
    name: str
    scheduler_name: str
    node: str | None = None
    """Absent while the pod is pending."""
    scheduler_message: str | None = None
    """Why its scheduler has found no node."""
    shows: Literal["AsMade", "AsItWouldBeNow"]
    has_no_record: bool = False
    """A record of the decision was looked for, and there is none."""
    has_unchecked_constraints: bool = False
    """Its volume or device claims may rule out some of the nodes."""
    placement: Placement
    awaited: tuple[AwaitedNode, ...] = ()
    """If it has no node and none is on offer, those that are off or booting and would have room."""

    @property
    def has_problem(self) -> bool:
        placement = self.placement
        if any(map(is_booting, self.awaited)):
            return False
        if self.node is None:
            return placement.favourite is None or placement.basis == "LeastBad"
        own = (placement.actual, placement.favourite)
        return any(each.breaks_a_limit for each in own if each and each.node == self.node)


async def read_pod(reader: Reader, item: Json, shown: int | None, *, now: bool) -> PodExplanation:
    pod = PodInfo.of(item)
    node = pod.node
    recorded = await _recorded(reader, item) if node and not now else None
    has_no_record = bool(node and not (now or recorded or reader.failures))
    placement = recorded or await _decided_now(reader, pod, shown or SHOWN)
    refusal = find_condition(item, "PodScheduled", "False") or {}
    lacks_room = node is None and placement.basis == "NoNode"
    return PodExplanation(
        namespace=item["metadata"]["namespace"],
        name=item["metadata"]["name"],
        scheduler_name=item["spec"]["schedulerName"],
        node=node,
        scheduler_message=refusal.get("message"),
        shows="AsMade" if recorded else "AsItWouldBeNow",
        has_no_record=has_no_record,
        has_unchecked_constraints=not recorded and bool(pod.claims or pod.has_device_claims),
        placement=placement,
        awaited=awaited_nodes(reader.store, reader.powers, pod) if lacks_room else (),
        warnings=reader.warnings,
    )


async def _recorded(reader: Reader, item: Json) -> Placement | None:
    uid, events = item["metadata"]["uid"], list[Json]()
    await reader.each(
        f"/api/v1/namespaces/{await release_namespace(reader.api)}/events",
        events.append,
        _NO_RECORD,
        field_selector=f"metadata.name={EVENT_PREFIX}.{uid}",
    )
    if not events:
        return None
    try:
        annotations = events[0]["metadata"].get("annotations", {})
        return Placement.model_validate_json(annotations.get(RECORD_ANNOTATION, ""))
    except ValidationError:
        cause = "the decision's record is damaged, or newer than this plugin"
        reader.failures.append(ReadFailure("events", cause, _NO_RECORD))
        return None


async def _decided_now(reader: Reader, pod: PodInfo, shown: int) -> Placement:
    """The placement on the cluster without the pod, among the nodes that it fits."""
    await read_state(reader)
    if reader.lacks("nodes"):
        # The record would have done without them, so a refusal of that is named too.
        reader.require("nodes", "events")
    store = reader.store
    await _read_selected_objects(reader, pod)
    store.drop_pod(pod.uid)

    offered = check_fit(store.scheduler_cache(), pod).nodes
    fleet, to_place = store.fleet(), store.to_place(pod, offered)
    decision = decide(fleet, to_place, offered)
    return explain_decision(
        fleet,
        to_place.demand,
        decision,
        uid=pod.uid,
        decided_at=store.clock(),
        actual=pod.node,
        shown=shown,
    )


async def _read_selected_objects(reader: Reader, pod: PodInfo) -> None:
    """Services and namespaces, where they bear on which other pods this one is kept from."""
    store = reader.store
    if pod.labels and not pod.is_replica:
        services = f"/api/v1/namespaces/{pod.namespace}/services"
        await reader.each(services, store.services.put, "pods behind a Service are not kept apart")
    terms = (*pod.needs.pod_terms, *store.occupancy.index.terms_about(pod))
    if any(term.namespace_selector for term in terms):
        await reader.read(store.namespace_watch(), "namespaces have no labels")
