"""Carries out one node's steps: look, store, mark, and then command.

Every write has the version that was read as its precondition. So the operator and the plugin can
work on one node at once, and either can end at any point.
"""

import math
from collections.abc import Awaitable, Callable, Iterable

from coldaisle_cluster.api.client import Api, Json, unless_absent
from coldaisle_cluster.api.timing import BMC_TIMEOUT_SECONDS
from coldaisle_cluster.node_power import steps
from coldaisle_cluster.node_power.bmc.drivers import open_bmc
from coldaisle_cluster.node_power.bmc.interface import Bmc, BmcError, BmcReport
from coldaisle_cluster.node_power.records import Command, Intent, Seen
from coldaisle_cluster.objects import power_marks
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.pods import UNFINISHED, PodInfo
from coldaisle_cluster.resources import NodePower, NodePowerStatus
from coldaisle_cluster.resources.node_power import START_FINALIZER
from coldaisle_models.state.snapshot import NodeState

_NODES = "/api/v1/nodes"
_REVISION_LABEL = "controller-revision-hash"

_RACK_STAGGER_SECONDS = 1.0
"""Between two starts in one rack, so that their inrush currents do not add up."""

_UNMARKED = (NodeState.RUNNING, NodeState.FAILED)


class Switch:
    def __init__(
        self,
        api: Api,
        namespace: str,
        report: Callable[[NodePower], Awaitable[None]],
        timeout_seconds: float = BMC_TIMEOUT_SECONDS,
    ) -> None:
        """`namespace` holds the Secrets. `report` hears of each change of a state or its reason."""
        self._api, self._namespace, self._report = api, namespace, report
        self._timeout_seconds = timeout_seconds
        self._cordoned_at: dict[str, float] = {}
        self._rack_started_at: dict[tuple[str, str | None], float] = {}

    async def step(self, name: str, intent_of: Callable[[NodePower], Intent]) -> NodePower | None:
        """Take one step, and return the NodePower as it then is. Raises ApiError, with a conflict
        if somebody else was quicker. The intent is asked again after a BMC, which may be slow."""
        power, node = await self._power(name), await self.node(name)
        if power is None:
            await self.hand_back(name)
            return None
        if not self._has_its_turn(power, node):
            await self._mark(name)
            return power
        bmc: Bmc | None = None
        answer: BmcReport | BmcError | None = None
        intent = steps.overruled(power, intent_of(power), self._api.clock())
        if steps.needs_bmc(power, intent, is_ready=bool(node and NodeInfo.of(node).is_ready)):
            try:
                bmc = await open_bmc(self._api, self._namespace, power.spec, self._timeout_seconds)
                answer = await bmc.read(node)
            except BmcError as error:
                answer = error
            node = await self.node(name)
        seen = await self._look(power, node, answer, bmc.grace_seconds if bmc else math.inf)
        status, command = steps.next_step(power, intent_of(power), seen)

        if _holds_its_node(status):
            power = await self._set_finalizer(power, is_wanted=True)
        power, is_off = await self.store(power, status), seen.is_off and not seen.pods
        if node and (command or _marks(node, power.state, is_off)):
            await self._mark(name, is_off=is_off)
        if command and bmc:
            power = await self._send(power, bmc, command)
        if not _holds_its_node(power.status):
            await self._set_finalizer(power, is_wanted=False)
        return power

    async def hand_back(self, name: str) -> None:
        """Lift the marks of a Node whose NodePower is gone."""
        await self._mark(name)

    async def store(self, power: NodePower, status: NodePowerStatus) -> NodePower:
        before = power.status
        if status == before:
            return power
        unchanged = {"resourceVersion": power.metadata.resource_version}
        change = {"metadata": unchanged, "status": status.model_dump(mode="json")}
        path = f"{NodePower.path(power.metadata.name)}/status"
        power = NodePower.model_validate(await self._api.patch(path, change))
        is_first_sight = before.state is None and status.state is NodeState.RUNNING
        if (before.state, before.reason) != (status.state, status.reason) and not is_first_sight:
            await self._report(power)
        return power

    async def _send(self, power: NodePower, bmc: Bmc, command: Command) -> NodePower:
        failure = None
        try:
            await (bmc.shut_down() if command is Command.SHUT_DOWN else bmc.power_on())
        except BmcError as error:
            failure = error
        power = await self.store(power, steps.answered(power, failure, self._api.clock()))
        if failure:
            await self._mark(power.metadata.name)
        return power

    async def _look(
        self,
        power: NodePower,
        item: Json | None,
        answer: BmcReport | BmcError | None,
        grace_seconds: float,
    ) -> Seen:
        """The pods are read last, and from the API server, since a watch may be behind."""
        name, now = power.metadata.name, self._api.clock()
        if item is None:
            return Seen(now, is_ready=False, bmc=answer, grace_seconds=grace_seconds)
        node, selector = NodeInfo.of(item), f"spec.nodeName={name},{UNFINISHED}"
        pods = [
            PodInfo.of(pod) async for pod in self._api.each("/api/v1/pods", fieldSelector=selector)
        ]
        if power.state is NodeState.STOPPED:
            pods = [pod for pod in pods if not pod.is_terminating]
        if not node.has_our_cordon:
            self._cordoned_at.pop(name, None)
        cordoned_at = self._cordoned_at.setdefault(name, now) if node.has_our_cordon else now
        return Seen(
            now=now,
            is_ready=node.is_ready,
            ready_changed_at=node.ready_changed_at,
            has_our_cordon=node.has_our_cordon,
            cordon_seconds=now - cordoned_at,
            was_uncordoned=power_marks.was_uncordoned(item),
            is_cordoned_by_others=node.is_cordoned_by_others,
            pods=[pod.name for pod in pods if pod.is_workload],
            daemon_revisions=daemon_revisions(pods),
            bmc=answer,
            grace_seconds=grace_seconds,
        )

    async def _mark(self, name: str, *, is_off: bool = False) -> None:
        """The Node is read before its state, so that the marks of an older state never win."""
        node, power = await self.node(name), await self._power(name)
        state = power.state if power else NodeState.RUNNING
        if node and (change := _marks(node, state, is_off)):
            manager = power_marks.POWER_MANAGER
            await self._api.patch(f"{_NODES}/{name}", change, fieldManager=manager)
            self._cordoned_at.pop(name, None)

    def _has_its_turn(self, power: NodePower, node: Json | None) -> bool:
        status, now = power.status, self._api.clock()
        if node is None or power.state is not NodeState.STARTING or status.requested_at:
            return True
        info = NodeInfo.of(node)
        rack = info.annotated.location.zone, info.annotated.location.rack
        if status.accepted or info.is_ready:
            return True
        if 0 <= now - self._rack_started_at.get(rack, -math.inf) < _RACK_STAGGER_SECONDS:
            return False
        self._rack_started_at[rack] = now
        return True

    async def _set_finalizer(self, power: NodePower, *, is_wanted: bool) -> NodePower:
        metadata, finalizers = power.metadata, power.metadata.finalizers or ()
        # The API server takes no new one on an object that is being deleted.
        if (START_FINALIZER in finalizers) == is_wanted or (
            is_wanted and metadata.deletion_timestamp
        ):
            return power
        others = [each for each in finalizers if each != START_FINALIZER]
        change = {
            "finalizers": others + [START_FINALIZER] * is_wanted,
            "resourceVersion": metadata.resource_version,
        }
        item = await self._api.patch(NodePower.path(metadata.name), {"metadata": change})
        return NodePower.model_validate(item)

    async def _power(self, name: str) -> NodePower | None:
        item = await unless_absent(self._api.get(NodePower.path(name)))
        return NodePower.model_validate(item) if item else None

    async def node(self, name: str) -> Json | None:
        return await unless_absent(self._api.get(f"{_NODES}/{name}"))


def daemon_revisions(pods: Iterable[PodInfo]) -> tuple[str, ...]:
    """The revisions of the DaemonSets' pods among them."""
    found = (dict(pod.labels).get(_REVISION_LABEL) for pod in pods if not pod.is_workload)
    return tuple(sorted(set(filter(None, found))))


def _marks(node: Json, state: NodeState, is_off: bool) -> Json | None:
    """The out-of-service taint needs the BMC's word to be put on, but not to stay."""
    info = NodeInfo.of(node)
    has_taint = tuple(power_marks.OUT_OF_SERVICE.values()) in info.taints
    may_have_it = state is NodeState.STOPPED and not info.is_ready
    return power_marks.marks_patch(
        node, state, is_out_of_service=may_have_it and (is_off or has_taint)
    )


def _holds_its_node(status: NodePowerStatus) -> bool:
    """Whether anything would be left undone if the NodePower went now."""
    return bool(status.owes_start) or (status.state or NodeState.RUNNING) not in _UNMARKED
