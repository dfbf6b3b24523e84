"""What reading Prometheus brought to light, beside the readings."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Findings:
    """The exporters, errors and unmatched series of one round, each by field."""

    exporters: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """Where each node that has a value got its latest from."""
    unmatched: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The names of series that fit no node, or several. A series without any has the empty one."""
    set_aside: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """How many impossible or contradictory samples each node had."""
    passed_over: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The names of the sensors of those servers in which no name is known."""
    errors: dict[str, str] = field(default_factory=dict)
