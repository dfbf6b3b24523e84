"""What the advice knows of each zone's hall, kept in a ConfigMap so that it outlives a CoolingZone.

A CoolingZone that is made again would otherwise take raised air for its fixed set point, and a
quiet day's load for its peak.
"""

import logging
from typing import Literal

from pydantic import Field, ValidationError

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.config_maps import read_config_map, write_config_map
from coldaisle_models.advice.records import Advice, Memory, Peak
from coldaisle_models.support.schema import Schema

logger = logging.getLogger(__name__)

CONFIG_MAP = "coldaisle-advice"

_KEY = "zones.json"
_MAX_CHARACTERS = 900_000
_PEAKS_PAUSE_SECONDS = 600.0
"""How long new peaks wait. Each write holds every zone's, and some zone always has one."""


class _Zone(Schema):
    fixed_supply_celsius: float | None = None
    is_refuted: bool = False
    peaks: tuple[Peak, ...] = ()
    withdrawn_advice: Advice | None = None


class _Contents(Schema):
    format_version: Literal[1] = 1
    zones: dict[str, _Zone] = Field(default_factory=dict)


class Archive:
    def __init__(self) -> None:
        self.is_loaded = False
        self._zones: dict[str, _Zone] = {}
        self._stored: dict[str, _Zone] = {}
        self._stored_at = 0.0

    def keep(self, zone: str, memory: Memory, fixed_celsius: float | None) -> None:
        self._zones[zone] = _Zone(
            fixed_supply_celsius=fixed_celsius,
            is_refuted=memory.is_first_supply_refuted,
            peaks=memory.peaks,
        )

    def keep_withdrawn(self, zone: str, memory: Memory) -> None:
        """For a CoolingZone that is gone. One that is made again at once finds that air."""
        kept = self._zones.get(zone) or _Zone()
        self._zones[zone] = kept.model_copy(update={"withdrawn_advice": memory.withdrawn_advice})

    def recall(self, zone: str) -> Memory:
        """The memory with which a new CoolingZone of that name starts."""
        kept = self._zones.get(zone) or _Zone()
        return Memory(
            first_supply_celsius=kept.fixed_supply_celsius,
            is_first_supply_refuted=kept.is_refuted,
            peaks=kept.peaks,
            withdrawn_advice=kept.withdrawn_advice,
        )

    async def load(self, api: Api, namespace: str) -> None:
        data = await read_config_map(api, namespace, CONFIG_MAP) or {}
        try:
            self._stored = _Contents.model_validate_json(data.get(_KEY, "{}")).zones
        except ValidationError:
            logger.warning("ConfigMap %s cannot be read, and will be replaced", CONFIG_MAP)
        self._zones, self.is_loaded = dict(self._stored), True

    async def save(self, api: Api, namespace: str) -> None:
        zones, now = dict(self._zones), api.clock()
        is_early = now - self._stored_at < _PEAKS_PAUSE_SECONDS
        if zones == self._stored or (is_early and _lean(zones) == _lean(self._stored)):
            return
        text = _Contents(zones=zones).model_dump_json(exclude_none=True)
        if len(text) > _MAX_CHARACTERS:
            # Hundreds of zones' peaks do not fit. Each CoolingZone still has its own.
            text = _Contents(zones=_lean(zones)).model_dump_json(exclude_none=True)
        await write_config_map(api, namespace, CONFIG_MAP, {_KEY: text})
        self._stored, self._stored_at = zones, now


def _lean(zones: dict[str, _Zone]) -> dict[str, _Zone]:
    return {name: each.model_copy(update={"peaks": ()}) for name, each in zones.items()}
