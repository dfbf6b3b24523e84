"""Splitting items into groups. Both the groups and their members keep their order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """The standard library has this from Python 3.12 on."""
    return [items[start : start + size] for start in range(0, len(items), size)]
