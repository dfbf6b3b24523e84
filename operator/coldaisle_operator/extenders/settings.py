"""Whose pods the extenders should place."""

from dataclasses import dataclass

from coldaisle_cluster.chart import SCHEDULER_NAME


@dataclass(frozen=True, kw_only=True)
class ExtenderSettings:
    scheduler_name: str = SCHEDULER_NAME
    """That of the scheduler which should ask an extender about each of its pods."""
