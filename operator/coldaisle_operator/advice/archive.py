"""What the advice knows of each zone's hall, kept in a ConfigMap so that it outlives a CoolingZone.

A CoolingZone that is made again would otherwise take raised air for its fixed set point, and a
quiet day's load for its peak.
"""

import logging
from http import HTTPStatus
from typing import Literal

from pydantic import Field, ValidationError

from coldaisle_cluster.api import Api, ApiError
from coldaisle_cluster.config_maps import config_map_path, write_config_map
from coldaisle_models.advice.records import Memory, Peak
from coldaisle_models.schema import Schema

logger = logging.getLogger(__name__)

CONFIG_MAP = "coldaisle-advice"

_KEY = "zones.json"
_MAX_CHARACTERS = 900_000


class _Zone(Schema):
    fixed_supply_celsius: float | None = None
    is_refuted: bool = False
    peaks: tuple[Peak, ...] = ()


class _Contents(Schema):
    format_version: Literal[1] = 1
    zones: dict[str, _Zone] = Field(default_factory=dict)


class Archive:
    def __init__(self) -> None:
        self._zones: dict[str, _Zone] = {}
        self._stored: dict[str, _Zone] = {}

    def keep(self, zone: str, memory: Memory, fixed_celsius: float | None) -> None:
        self._zones[zone] = _Zone(
            fixed_supply_celsius=fixed_celsius,
            is_refuted=memory.is_first_supply_refuted,
            peaks=memory.peaks,
        )

    def recall(self, zone: str) -> Memory:
        """The memory with which a new CoolingZone of that name starts."""
        kept = self._zones.get(zone) or _Zone()
        return Memory(
            first_supply_celsius=kept.fixed_supply_celsius,
            is_first_supply_refuted=kept.is_refuted,
            peaks=kept.peaks,
        )

    async def load(self, api: Api, namespace: str) -> None:
        try:
            config_map = await api.get(config_map_path(namespace, CONFIG_MAP))
            text = config_map.get("data", {}).get(_KEY, "{}")
            self._stored = _Contents.model_validate_json(text).zones
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        except ValidationError:
            logger.warning("ConfigMap %s cannot be read, and will be replaced", CONFIG_MAP)
        self._zones = dict(self._stored)

    async def save(self, api: Api, namespace: str) -> None:
        if self._zones == self._stored:
            return
        zones = dict(self._zones)
        text = _Contents(zones=zones).model_dump_json(exclude_none=True)
        if len(text) > _MAX_CHARACTERS:
            # Hundreds of zones' peaks do not fit. Each CoolingZone still has its own.
            lean = {name: each.model_copy(update={"peaks": ()}) for name, each in zones.items()}
            text = _Contents(zones=lean).model_dump_json(exclude_none=True)
        await write_config_map(api, namespace, CONFIG_MAP, {_KEY: text})
        self._stored = zones
