"""The client for one unit, opened anew whenever its spec or its Secret changes."""

import asyncio
import math
import time

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.cooling_units.client import (
    UnitClient,
    UnitReading,
    open_unit,
    read_credentials,
)
from coldaisle_cluster.cooling_units.drivers.interface import UnitError
from coldaisle_cluster.resources import CoolingUnitSpec
from coldaisle_operator.context import Operator

API_SECONDS = 3.0
"""The API server must not hold up a lowering, or starve a watchdog."""
_SECRET_SECONDS = 300.0


class Connection:
    def __init__(self, operator: Operator, spec: CoolingUnitSpec) -> None:
        self._api, self._namespace = operator.api, operator.settings.namespace
        self.spec = spec
        self.client: UnitClient | None = None
        self._credentials: dict[str, str] = {}
        self._renew_at = -math.inf

    async def read(
        self, spec: CoolingUnitSpec, *, owes_restore: bool, is_stopping: bool
    ) -> UnitReading:
        if spec != self.spec:
            self.close()
            self.spec, self._renew_at = spec, -math.inf
        try:
            if time.monotonic() > self._renew_at and not (is_stopping and self._credentials):
                await self._renew_credentials(owes_restore)
            self.client = self.client or await open_unit(spec, self._credentials)
            reading = await self.client.read()
        except UnitError as error:
            reading = UnitReading(problems={"set_point": str(error)})
        if not reading.raw:
            self._renew_at = -math.inf
        return reading

    def close(self) -> None:
        if self.client:
            self.client.close()
        self.client = None

    async def _renew_credentials(self, owes_restore: bool) -> None:
        """The last ones are kept through an outage, and for as long as a restore needs them."""
        try:
            async with asyncio.timeout(API_SECONDS):
                credentials = await read_credentials(self._api, self._namespace, self.spec)
        except (ApiError, TimeoutError, UnitError) as error:
            is_outage = not isinstance(error, UnitError)
            if (self.client and is_outage) or (self._credentials and owes_restore):
                return
            raise UnitError("its Secret cannot be read" if is_outage else str(error)) from None
        if credentials != self._credentials:
            self.close()
        self._credentials, self._renew_at = credentials, time.monotonic() + _SECRET_SECONDS
