"""Carries watched readings to the history store in batches, off the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable

from coldaisle_models.hall.readings import Reading
from coldaisle_operator.telemetry.history_store import HistoryStore, StoreError
from coldaisle_operator.telemetry.metrics import TelemetryMetrics

_MAX_WAITING = 200_000
"""While the store cannot be written, the newest readings wait in memory."""


class Recorder:
    def __init__(
        self, store: HistoryStore, metrics: TelemetryMetrics, clock: Callable[[], float]
    ) -> None:
        self._store, self._metrics, self._clock = store, metrics, clock
        self._waiting: deque[tuple[str, Reading]] = deque(maxlen=_MAX_WAITING)

    def record(self, node: str, reading: Reading) -> None:
        self._waiting.append((node, reading))

    async def flush(self) -> None:
        if not self._waiting:
            return
        batch, self._waiting = self._waiting, deque(maxlen=_MAX_WAITING)
        try:
            added = await asyncio.to_thread(self._store.add, batch, self._clock())
        except (StoreError, asyncio.CancelledError):
            self._waiting = deque([*batch, *self._waiting], maxlen=_MAX_WAITING)
            raise
        self._metrics.recorded.inc(added)
