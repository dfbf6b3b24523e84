"""Holds an upgrade that would take the right to start nodes, until every node is back."""

import math
import time
from collections.abc import Iterable

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.helm_holds import POWER_HOLD, HoldKeeper

_PAUSE_SECONDS = 1800.0
"""No node stops again for so long, which leaves time to repeat the upgrade."""


class UpgradeHold:
    def __init__(self, api: Api, namespace: str) -> None:
        self._keeper = HoldKeeper(POWER_HOLD, api, namespace)
        self._awaited_at = -math.inf

    @property
    def is_awaited(self) -> bool:
        """Helm waits for the stopped nodes, or did a short while ago."""
        return time.monotonic() - self._awaited_at < _PAUSE_SECONDS

    async def keep(self, powers: Iterable[NodePower]) -> None:
        is_owed = any(POWER_HOLD.finalizer in (each.metadata.finalizers or ()) for each in powers)
        if await self._keeper.step(is_owed=is_owed):
            self._awaited_at = time.monotonic()
