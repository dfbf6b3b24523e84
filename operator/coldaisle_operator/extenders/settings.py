"""Whose pods the extenders should place."""

from dataclasses import dataclass

SCHEDULER_NAME = "coldaisle"


@dataclass(frozen=True, kw_only=True)
class ExtenderSettings:
    scheduler_name: str = SCHEDULER_NAME
    """That of the scheduler which should ask an extender about each of its pods."""
