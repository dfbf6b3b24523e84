"""What a cooling controller is told. These are the webhook's bodies."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Literal

from pydantic import AwareDatetime, Field

from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Advice
from coldaisle_models.support.schema import Schema, moment


class _Message(Schema):
    version: Literal[1] = 1
    zone: str
    issued_at: AwareDatetime


class SetPoint(_Message):
    """Aim for this supply air until it expires, and then fall back to the fixed set point."""

    kind: Literal["SetPoint"] = "SetPoint"
    supply_celsius: float
    expires_at: AwareDatetime
    limiting_inlet: str
    advice: Advice | None = Field(default=None, exclude=True)
    """The whole of it, for a controller inside the operator."""


class Withdrawal(_Message):
    """Fall back to the fixed set point now."""

    kind: Literal["Withdrawal"] = "Withdrawal"
    reason: Reason


class Alert(_Message):
    """The zone's cooling has failed or, with `ended_at`, works again."""

    kind: Literal["Alert"] = "Alert"
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    racks: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None


Message = SetPoint | Withdrawal | Alert


def messages(zone: str, before: AdviceState, after: AdviceState, now: float) -> Iterator[Message]:
    """The news of one step. The first after a restart repeats what may not have been delivered."""
    is_first, issued_at = before.reason is None, moment(now)
    if advice := _to_send(after):
        if is_first or advice != _to_send(before):
            yield SetPoint(
                zone=zone,
                issued_at=issued_at,
                supply_celsius=advice.supply_celsius,
                expires_at=advice.expires_at,
                limiting_inlet=advice.limiting_inlet,
                advice=advice,
            )
    elif _to_send(before) and after.reason:
        yield Withdrawal(zone=zone, issued_at=issued_at, reason=after.reason)

    if not after.memory.incidents:
        return
    latest = after.memory.incidents[-1]
    # An incident that spreads to more racks is the same one, and pages nobody again.
    news = attrgetter("started_at", "ended_at", "units")
    told = [news(each) for each in before.memory.incidents[-1:]]
    if told != [news(latest)] or (is_first and latest.ended_at is None):
        yield Alert(
            zone=zone,
            issued_at=issued_at,
            started_at=latest.started_at,
            ended_at=latest.ended_at,
            racks=latest.racks or None,
            units=latest.units or None,
        )


def _to_send(state: AdviceState) -> Advice | None:
    """Advice to stay at a supply reading would move the air by as much as that sensor is off."""
    advice = state.advice
    return None if advice and advice.supply_celsius == state.assumed_celsius else advice


def encode(message: Message) -> bytes:
    return message.model_dump_json(exclude_none=True).encode()
