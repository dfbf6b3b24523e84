"""Adds each finished hour to a zone's account, and keeps the CoolingZone's status in step."""

import logging
import math
from datetime import datetime, timedelta
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.resources.savings import SavingsStatus
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import moment
from coldaisle_operator.context import Operator
from coldaisle_operator.reporting.status import write_status
from coldaisle_operator.savings.accounts import Accounts
from coldaisle_operator.savings.job import LONGEST_COUNT, Account, Job
from coldaisle_operator.telemetry.machines import machines_of
from coldaisle_operator.worker import WorkerError, call_in_process

logger = logging.getLogger(__name__)

_COUNT = "coldaisle_operator.savings.run:count"
_HOUR = timedelta(hours=1)
_LIMIT_SECONDS = 1800.0
_RETRY_SECONDS = 300.0


class SavingsCounter:
    def __init__(self, operator: Operator) -> None:
        self._operator, self._api, self._store = operator, operator.api, operator.store
        self._accounts = Accounts(operator.api, operator.settings.namespace)
        self._retry_at: dict[str, float] = {}

    async def count_zones(self) -> None:
        for name, zone in list(self._store.zones.items()) if self._operator.is_informed else ():
            if self._api.clock() < self._retry_at.get(name, -math.inf):
                continue
            try:
                verify = zone.spec.verify
                savings = await self._count(name, verify.changed_at) if verify else None
                await self._report(name, savings)
            except (ApiError, WorkerError) as error:
                if isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT:
                    continue  # The next round sees the newer object.
                logger.warning("The saving of zone %s is not up to date: %s", name, error)
                self._operator.errors.labels("savings").inc()
                self._retry_at[name] = self._api.clock() + _RETRY_SECONDS

    async def _count(self, zone: str, changed_at: datetime) -> SavingsStatus | None:
        account, store = await self._accounts.get(zone), self._store
        status = account.status if account and account.status.changed_at == changed_at else None
        # An hour's last readings may be written a heartbeat late.
        passed = min(moment(self._api.clock() - HEARTBEAT_SECONDS) - changed_at, LONGEST_COUNT)
        until = changed_at + passed // _HOUR * _HOUR
        # A sensor on other equipment would count as a server that has fallen silent.
        servers = tuple(each for each in store.topology().get(zone, ()) if each.node in store.nodes)
        if not servers or (status and status.counted_until >= until):
            return status

        stopped_at = {
            name: node.ready_changed_at
            for name, node in store.nodes.items()
            if node.power_state is NodeState.STOPPED or (node.is_down and node.is_unschedulable)
        }
        settings = self._operator.settings.telemetry
        job = Job(settings, servers, machines_of(store), stopped_at, changed_at, until, account)
        async with self._operator.worker_turn:
            result: Account | str = await call_in_process(_COUNT, job, _LIMIT_SECONDS)
        if isinstance(result, str):
            raise WorkerError(result)
        await self._accounts.put(zone, result)
        return result.status

    async def _report(self, name: str, savings: SavingsStatus | None) -> None:
        if (zone := self._store.zones.get(name)) and zone.status.savings != savings:
            await write_status(self._api, zone, zone.status.model_copy(update={"savings": savings}))
