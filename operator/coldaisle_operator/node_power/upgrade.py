"""Holds an upgrade that would take the right to start nodes, until every node is back."""

import math
import time
from collections.abc import Iterable

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.helm_holds import POWER_HOLD

_PAUSE_SECONDS = 1800.0
"""No node stops again for so long, which leaves time to repeat the upgrade."""


class UpgradeHold:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._awaited_at = -math.inf
        self._may_hold = True
        """An earlier operator may have left the hold."""

    @property
    def is_awaited(self) -> bool:
        """Helm waits for the stopped nodes, or did a short while ago."""
        return time.monotonic() - self._awaited_at < _PAUSE_SECONDS

    async def keep(self, powers: Iterable[NodePower]) -> None:
        if any(POWER_HOLD.finalizer in (each.metadata.finalizers or ()) for each in powers):
            self._may_hold = True
            if await POWER_HOLD.keep(self._api, self._namespace):
                self._awaited_at = time.monotonic()
        elif self._may_hold:
            await POWER_HOLD.release(self._api, self._namespace)
            self._may_hold = False
