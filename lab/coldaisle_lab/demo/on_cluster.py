"""The demo on a real control plane, with the chart's operator, extender and kube-scheduler."""

from collections.abc import Callable, Collection, Sequence

from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_cluster.resources.zone_power import PowerStatus
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab
from coldaisle_lab.cluster.monitoring.bmcs import Bmcs
from coldaisle_lab.cluster.processes.workspace import LONG_WAIT_SECONDS
from coldaisle_lab.demo.script import (
    DAYTIME,
    HISTORY_HOURS,
    SERVICES,
    Audience,
    Result,
    Scene,
    Workload,
    count_pods,
)
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, Hall, simulate_history
from coldaisle_lab.power.machine import Machine
from coldaisle_lab.power.machines import open_machines
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_BOOT_SECONDS = 4
_POLICY = ZonePolicy(
    consolidate=True, power=PowerPolicy(idle_seconds=4, boot_seconds=_BOOT_SECONDS)
)
"""These two times are minutes by default. All else is as the defaults have it."""


async def on_cluster(
    lab: Lab,
    hall: Hall,
    audience: Audience,
    switched: Collection[str] = (),
    morning_load: Sequence[Workload] = DAYTIME,
) -> Result:
    """If some nodes are named as `switched`, the others get no NodePower."""
    say, pods = audience.say, count_pods(*SERVICES, *DAYTIME)
    say(f"The stock scheduler places {pods} pods on {len(hall.nodes)} nodes, for comparison")
    await lab.add_nodes(hall.locations)
    async with steps.stock_scheduler(lab):
        stock_night = await _place(lab, hall, SERVICES, objects.STOCK)
        stock_day = await _place(lab, hall, DAYTIME, objects.STOCK)
    await lab.delete_workloads()

    say(f"Giving the nodes emulated BMCs, and Prometheus {HISTORY_HOURS} h of their readings")
    async with open_machines(lab, _machines(hall)) as machines:
        bmcs = await steps.export_hall(lab, Air(hall), simulate_history(hall, HISTORY_HOURS))
        bmcs.machines = machines
        zone = CoolingZone(metadata=Metadata(name=hall.locations[0].zone), spec=_POLICY)
        await lab.configure({"power": {"allowSwitching": True}})
        await lab.create(zone.to_object(), *map(machines.node_power, switched or machines))

        say("Coldaisle's operator learns how load heats each inlet")
        async with steps.coldaisle_scheduler(lab, await steps.learn(lab, hall.locations)):
            say(f"Day: Coldaisle places the same {pods} pods")
            await _place(lab, hall, SERVICES, objects.COLDAISLE)
            day = await _place(lab, hall, DAYTIME, objects.COLDAISLE)
            night, morning, waited = await _Switching(lab, bmcs, audience).play(morning_load)
    if lost := [pod for each in machines.values() for pod in each.lost_pods]:
        raise LabError(f"a node was stopped with the pod {lost[0]} on it")
    return Result(hall, stock_day, stock_night, day, night, morning, waited, True)


def _machines(hall: Hall) -> list[Machine]:
    """The last rack speaks IPMI, and the others Redfish."""
    last = hall.locations[-1].rack
    return [
        Machine(each.node, "ipmi" if each.rack == last else "redfish", _BOOT_SECONDS)
        for each in hall.locations
    ]


async def _place(lab: Lab, hall: Hall, workloads: Sequence[Workload], scheduler: str) -> Floats:
    await steps.offer(lab, [objects.deployment(*each, scheduler) for each in workloads])
    return steps.bound_load(lab, hall.locations)


class _Switching:
    """The night and the morning. It scales Deployments and sets a mode, as a user would."""

    def __init__(self, lab: Lab, bmcs: Bmcs, audience: Audience) -> None:
        self._lab, self._bmcs, self._audience = lab, bmcs, audience
        self._zone = CoolingZone.path(bmcs.air.hall.locations[0].zone)
        self._waited: set[str] = set()

    async def play(self, morning_load: Sequence[Workload]) -> tuple[Scene, Scene, int]:
        """Their ends, and how many pods waited for a boot."""
        lab, say = self._lab, self._audience.say
        say(f"Night: {count_pods(*DAYTIME)} pods end, and the zone's power mode is set to Switch")
        await self._scale([each._replace(replicas=0) for each in DAYTIME])
        await self._until(lambda _: len(lab.kubelets.pods) == count_pods(*SERVICES), "pods to end")
        await lab.api.patch(self._zone, {"spec": {"power": {"mode": "Switch"}}})
        night = await self._until(
            lambda plan: plan.stopped_nodes > 0 and self._is_settled(plan), "nodes to stop"
        )

        say("Morning: the pods return unannounced")
        await self._scale(morning_load)

        def is_awake(plan: PowerStatus) -> bool:
            are_bound = len(lab.bindings()) == count_pods(*SERVICES, *morning_load)
            return are_bound and self._is_settled(plan)

        return night, await self._until(is_awake, "nodes to start"), len(self._waited)

    async def _scale(self, workloads: Sequence[Workload]) -> None:
        for each in workloads:
            change = {"spec": {"replicas": each.replicas}}
            await self._lab.api.patch(f"{objects.DEPLOYMENTS}/{each.name}", change)

    def _is_settled(self, plan: PowerStatus) -> bool:
        """The operator knows how each machine stands, and means to switch no more."""
        down = sum(not each.is_up for each in self._bmcs.machines.values())
        is_busy = plan.stops or plan.starts or plan.draining
        accounted = plan.stopped_nodes + sum(each.count for each in plan.staying)
        is_whole = accounted == len(self._bmcs.machines)
        return not is_busy and is_whole and plan.stopped_nodes == down

    async def _until(self, holds: Callable[[PowerStatus], bool], what: str) -> Scene:
        async def reached() -> Scene | None:
            zone = CoolingZone.model_validate(await self._lab.api.get(self._zone))
            self._waited.update(self._lab.refusals())
            load = steps.bound_load(self._lab, self._bmcs.air.hall.locations)
            self._audience.show(scene := Scene(load, *self._bmcs.off_and_booting()))
            return scene if zone.status.power and holds(zone.status.power) else None

        return await self._lab.wait_for(reached, what, LONG_WAIT_SECONDS)
