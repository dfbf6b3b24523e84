"""Lowers one unit at a time, so that the inlets show where its air goes. Colder air is safe."""

from dataclasses import replace

from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.schema import moment

_PROBE_KELVIN = 2.0
_HOLD_SECONDS = 5 * 3600
"""Long enough for few writes, and out of step with the day's load."""
_LONGEST_SECONDS = 4 * 86_400
_EVERY_SECONDS = 30 * 86_400
_ARRIVED = (Reason.AT_LIMIT, Reason.LEAST_POWER, Reason.NO_EVIDENCE)


def probe(
    state: ZoneState, advice_state: AdviceState, *, has_begun: bool
) -> tuple[AdviceState, dict[str, float]]:
    """The set point of the unit whose turn it is. Empty unless a probe is on."""
    policy, advice, units, mixing = (
        state.policy,
        advice_state.advice,
        advice_state.units,
        state.physics.mixing,
    )
    if not (policy.advice.probe and advice and units):
        return advice_state, {}
    names = sorted(units.felt_kelvin.keys() & advice_state.memory.units.keys())
    is_known = mixing and len(set(mixing.groups)) == len(mixing.units)
    kelvin = min(_PROBE_KELVIN, policy.advice.unit_spread_kelvin)
    celsius = max(round(advice.supply_celsius - kelvin, 2), policy.min_supply_celsius)
    if is_known or len(names) < 2 or advice.supply_celsius - celsius < kelvin / 2:
        return advice_state, {}
    # The zone's own set point goes first, as it does not rise during a probe.
    if advice_state.reason not in _ARRIVED and (
        not has_begun or advice_state.reason is Reason.PROBING
    ):
        return advice_state, {}
    began = advice_state.memory.units_probed_at
    if began is None or units.at - began.timestamp() >= _EVERY_SECONDS:
        advice_state = advice_state.remembering(units_probed_at=(began := moment(units.at)))
    seconds = units.at - began.timestamp()
    if seconds >= _LONGEST_SECONDS:
        return advice_state, {}
    hold_seconds = min(_HOLD_SECONDS, _LONGEST_SECONDS / (2 * len(names)))
    turn = names[int(seconds // hold_seconds) % len(names)]
    return replace(advice_state, reason=Reason.PROBING), {turn: celsius}
