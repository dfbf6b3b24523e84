"""What a read or a write changes in a unit's memory, and so whose set point the unit holds."""

from coldaisle_models.cooling_units.unit import Unit, UnitMemory, is_same
from coldaisle_models.support.schema import moment

_DAY_SECONDS = 86_400


def after_read(unit: Unit, now: float, *, is_told_to_resume: bool = False) -> UnitMemory:
    memory, read = unit.memory, unit.set_point_celsius
    if memory.writes and now - memory.writes[0].timestamp() > _DAY_SECONDS:
        recent = (at for at in memory.writes if now - at.timestamp() <= _DAY_SECONDS)
        memory = memory.but(writes=tuple(recent))
    is_let_go = not unit.wants_control or (is_told_to_resume and memory.overridden_at)
    if is_let_go and not memory.owes_restore:
        memory = UnitMemory(writes=memory.writes, raised_at=memory.raised_at)
    if read is None or not unit.is_plausible:
        return memory.but(was_interrupted=memory.first_celsius is not None)

    if memory.first_celsius is None:
        may_begin = unit.wants_control and not unit.is_outranked
        return memory.but(first_celsius=read, held_celsius=read) if may_begin else memory
    seen = memory.but(held_celsius=read, was_interrupted=False)
    if memory.overridden_at:
        return seen
    if not unit.is_outranked:
        if is_same(read, memory.pending_celsius):
            return seen.but(written_celsius=read, pending_celsius=None, failed_writes=0)
        if is_same(read, memory.held_celsius):
            return seen
        if _has_fallen_back(unit, now):
            return seen.but(pending_celsius=None, failed_writes=0)
    return seen.but(overridden_at=moment(now), failed_writes=0)


def _has_fallen_back(unit: Unit, now: float) -> bool:
    """Whether a restart or the watchdog explains the new set point. Anything else was a person.

    A restart between two reads looks just like a person who puts the old set point back. That
    person must not be fought, and the old set point is what the unit has without Coldaisle.
    """
    read, first = unit.set_point_celsius, unit.memory.first_celsius
    if unit.memory.was_interrupted and is_same(read, first):
        return True
    return unit.is_starved(now) and is_same(read, unit.fallback_celsius or first)


def before_write(memory: UnitMemory, celsius: float, now: float) -> UnitMemory:
    """Store this first. If the writer then dies, its successor knows the new value for its own."""
    is_raise = memory.held_celsius is not None and celsius > memory.held_celsius
    return memory.but(
        pending_celsius=celsius,
        lowered_from_celsius=None if is_raise else memory.held_celsius,
        owes_restore=True,
        raised_at=moment(now) if is_raise else memory.raised_at,
        writes=(*memory.writes, moment(now)),
    )


def after_write(
    memory: UnitMemory, read_celsius: float | None, now: float, *, is_restore: bool
) -> UnitMemory:
    """`read_celsius` is the set point straight after the write, or None if either failed.

    A value that the unit has rounded or clamped is Coldaisle's doing, and must be undone later.
    """
    if is_same(read_celsius, memory.pending_celsius):
        done = memory.but(held_celsius=read_celsius, pending_celsius=None, failed_writes=0)
        return done.but(written_celsius=read_celsius, owes_restore=not is_restore)
    held = memory.held_celsius if read_celsius is None else read_celsius
    if is_restore and not is_same(held, memory.held_celsius):
        # Giving up the priority has uncovered someone else's command.
        return after_yielding(memory).but(held_celsius=held, overridden_at=moment(now))
    return memory.but(held_celsius=held, failed_writes=memory.failed_writes + 1)


def after_yielding(memory: UnitMemory) -> UnitMemory:
    """Nothing of Coldaisle's is left under the other's set point."""
    return memory.but(owes_restore=False, pending_celsius=None, failed_writes=0)
