"""The cluster's time, which every program goes by whatever its own host believes."""

import time

_TOLERANCE_SECONDS = 1.0


class Clock:
    """Starts at the host's time, ignores its jumps, and is set by the API server's replies."""

    def __init__(self) -> None:
        self._offset_seconds = time.time() - time.monotonic()

    def __call__(self) -> float:
        """Unix seconds."""
        return time.monotonic() + self._offset_seconds

    @property
    def skew_seconds(self) -> int:
        """How far the host's clock is ahead."""
        return round(time.time() - self())

    def hear(self, date: float, round_trip_seconds: float) -> None:
        """`date` is the whole second at which the server wrote the reply that has just come."""
        slack_seconds = (1 + round_trip_seconds) / 2
        error_seconds = self() - (date + slack_seconds)
        if abs(error_seconds) > slack_seconds + _TOLERANCE_SECONDS:
            self._offset_seconds -= error_seconds
