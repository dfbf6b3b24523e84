"""The parts of a snapshot that could not be read."""

from typing import TypeVar

T = TypeVar("T")


class UnreadError(Exception):
    """Stands in a snapshot for a part that could not be read, and ends a check that needs it."""


def known(part: T | UnreadError) -> T:
    """The part, for a check that cannot go on without it."""
    if isinstance(part, UnreadError):
        raise part
    return part


def known_or(part: T | UnreadError, default: T) -> T:
    return default if isinstance(part, UnreadError) else part
