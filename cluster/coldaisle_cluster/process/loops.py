"""Steps that repeat for as long as a program runs."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from prometheus_client import Counter

from coldaisle_cluster.api.client import OutageError

logger = logging.getLogger(__name__)

_REST_SECONDS = 0.25
"""A step that overruns its interval still leaves the others this much."""


@dataclass
class Loop:
    name: str
    step: Callable[[], Awaitable[None]]
    interval_seconds: float
    stall_seconds: float = 900.0
    """A step that takes longer is stuck."""
    problem: str | None = None
    """Why the last step failed, if it did."""
    _stalled_at: float = math.inf

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() > self._stalled_at

    async def run(self, errors: Counter) -> None:
        """An outage is waited out. Any other error is a bug, and ends the program."""
        own_errors = errors.labels(self.name)
        while True:
            started = time.monotonic()
            self._stalled_at = started + self.stall_seconds
            try:
                await self.step()
                self.problem = None
            except OutageError as error:
                if str(error) != self.problem:
                    logger.warning("%s: %s", self.name, error)
                self.problem = str(error)
                own_errors.inc()
            self._stalled_at = math.inf
            left_seconds = started + self.interval_seconds - time.monotonic()
            await asyncio.sleep(max(left_seconds, min(self.interval_seconds, _REST_SECONDS)))
