"""How soon a fault is noticed. This imports nothing heavy, because `--help` reads it."""

from typing import NamedTuple

_LEAST_SLACK_SECONDS = 5
"""A busy API server ends a watch late, however often the Leases are renewed."""


class Timing(NamedTuple):
    renew_seconds: int = 5
    """Between two renewals of a Lease. The other times follow from it."""

    @property
    def lease_seconds(self) -> int:
        return 3 * self.renew_seconds

    @property
    def watch_seconds(self) -> int:
        """The server ends each watch this soon, since only that tells a hang from a quiet time."""
        return 3 * self.renew_seconds

    @property
    def silence_seconds(self) -> int:
        """A watch that has been silent for this long has hung."""
        return self.watch_seconds + max(self.renew_seconds, _LEAST_SLACK_SECONDS)

    @property
    def report_seconds(self) -> int:
        """An extender has this long to report a pod, which lets it recover from one hung watch."""
        return self.silence_seconds + 2 * self.renew_seconds

    @property
    def memory_seconds(self) -> int:
        """How far back its reports go."""
        return 4 * self.report_seconds


DEFAULT_TIMING = Timing()

BMC_TIMEOUT_SECONDS = 20.0
