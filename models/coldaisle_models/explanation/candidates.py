"""The figures of single nodes in a decision."""

from coldaisle_models.explanation.breaches import ceiling_breach, rack_cap_breach, redline_breach
from coldaisle_models.explanation.records import Candidate, Setback
from coldaisle_models.placement.decide import Decision, added_facility_watts
from coldaisle_models.placement.judge import Limit, judge
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState

_SAME_WATTS = 1e-6


class Candidates:
    """`fleet` is the one that the decision was made on."""

    def __init__(self, fleet: Fleet, demand: Demand, decision: Decision) -> None:
        self._fleet, self._demand, self._decision = fleet, demand, decision
        self._facility_watts = added_facility_watts(fleet, demand, decision.nodes)
        self._has_power_model = any(state.physics.power for state in fleet.zones)

    def describe(self, index: int, favourite: int | None = None) -> Candidate:
        decision = self._decision
        name, cost_watts = decision.nodes[index], decision.cost_watts[index]
        setback = self._setback(index, favourite)
        if name not in self._fleet.numbers:
            # It loses by the reserve only because nothing is known of it.
            setback = "NoReading" if setback == "Reserve" else setback
            return Candidate(
                node=name, cost_watts=cost_watts, has_power_model=False, setback=setback
            )

        state, node = self._fleet.locate(name)
        judgement = judge(state, self._demand)
        watts, peak_rise_kelvin = judgement.added_watts[node], judgement.peak_rise_kelvin[node]
        physics = state.physics
        added_kelvin = physics.heat.from_node(node) * watts
        facility_watts = self._facility_watts[index]
        server_watts = self._server_watts(state, node, watts)
        broken = Limit(int(decision.broken[index]))
        return Candidate(
            node=name,
            zone=state.zone,
            rack=physics.locations[node].rack,
            cost_watts=cost_watts,
            server_watts=server_watts,
            cooling_watts=None if server_watts is None else facility_watts - server_watts,
            has_power_model=physics.power is not None,
            has_plant=state.total_power.has_plant,
            penalty_watts=cost_watts - facility_watts,
            peak_rise_kelvin=peak_rise_kelvin if physics.inlet else None,
            setback=setback,
            redline=redline_breach(state, node, added_kelvin) if Limit.REDLINE in broken else None,
            rack_cap=rack_cap_breach(state, node, watts) if Limit.RACK_CAP in broken else None,
            ceiling=ceiling_breach(state, node, self._demand) if Limit.CEILING in broken else None,
        )

    def _server_watts(self, state: ZoneState, node: int, added_watts: float) -> float | None:
        is_levelled = self._has_power_model and state.physics.power is None
        if is_levelled or not state.physics.is_server[node]:
            return None
        wakes_it = state.policy.consolidate and state.workload_pods[node] < 1
        return added_watts + (state.curves[node, 0] if wakes_it else 0.0)

    def _setback(self, index: int, favourite: int | None) -> Setback | None:
        decision = self._decision
        if not decision.passes[index]:
            return "Barred"
        if favourite is None or index == favourite:
            return None
        for rule, amounts in decision.setbacks.items():
            if amounts[index] != amounts[favourite]:
                return rule if amounts[index] > amounts[favourite] else None
        more_watts = decision.cost_watts[index] - decision.cost_watts[favourite]
        if abs(more_watts) <= _SAME_WATTS:
            return "Tie"
        # Only exploration passes over a cheaper node for no reason.
        return "Cost" if more_watts > 0 else None
