"""Conditions as Kubernetes means them."""

from collections.abc import Collection, Iterable

from coldaisle_cluster.resources import Condition
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import first_few

_MAX_MESSAGE_CHARACTERS = 1000


def condition(type_: str, holds: bool | None, reason: str, message: str, now: float) -> Condition:
    return Condition(
        type=type_,
        status="Unknown" if holds is None else "True" if holds else "False",
        reason=reason,
        message=message[:_MAX_MESSAGE_CHARACTERS],
        last_transition_time=moment(now),
    )


def merged(conditions: Iterable[Condition], *updates: Condition) -> tuple[Condition, ...]:
    """Others' conditions stay, and so does the time of one whose status has not changed."""
    by_type = {each.type: each for each in conditions}
    for update in updates:
        before = by_type.get(update.type, update)
        since = before if before.status == update.status else update
        by_type[update.type] = update.model_copy(
            update={"last_transition_time": since.last_transition_time}
        )
    return tuple(by_type.values())


def find(conditions: Iterable[Condition], type_: str) -> Condition | None:
    return next((each for each in conditions if each.type == type_), None)


def listing(names: Collection[str], separator: str = ", ") -> str:
    return first_few(sorted(names), separator)
