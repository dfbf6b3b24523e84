"""Each CoolingUnit's points, read from the unit itself. Nothing is written to it."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.cooling_units.client import UnitReading, open_unit, read_credentials
from coldaisle_cluster.cooling_units.drivers.interface import UnitError
from coldaisle_cluster.resources import CoolingUnit

_AT_ONCE = 32


class ReadUnit(NamedTuple):
    resource: CoolingUnit
    reading: UnitReading


async def read_units(api: Api, namespace: str, units: Iterable[CoolingUnit]) -> list[ReadUnit]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def read(unit: CoolingUnit) -> ReadUnit:
        async with turns:
            try:
                client = await open_unit(
                    unit.spec, await read_credentials(api, namespace, unit.spec)
                )
            except (UnitError, ApiError) as error:
                return ReadUnit(unit, UnitReading(problems={"set_point": str(error)}))
            try:
                return ReadUnit(unit, await client.read())
            finally:
                client.close()

    return await asyncio.gather(*map(read, units))
