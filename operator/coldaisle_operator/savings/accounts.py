"""Each zone's account in a ConfigMap, which outlives the operator's pod and the CoolingZone.

The operator may update only ConfigMaps whose names the chart knows. So a zone has two names in
turn: the new account is created under one before the old one is deleted from the other.
"""

import hashlib
import logging

from pydantic import ValidationError

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.config_maps import config_map_path, read_config_map
from coldaisle_cluster.resources.base import GROUP
from coldaisle_operator.savings.job import Account

logger = logging.getLogger(__name__)

_KEY = "account.json"
_ZONE_ANNOTATION = f"{GROUP}/zone"


class Accounts:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._known: dict[str, tuple[Account | None, int]] = {}
        """Each zone's account, and which of its two names has it."""

    async def get(self, zone: str) -> Account | None:
        if zone not in self._known:
            found = [(each, slot) for slot in (0, 1) if (each := await self._read(zone, slot))]
            self._known[zone] = max(
                found, key=lambda pair: pair[0].status.counted_until, default=(None, 1)
            )
        return self._known[zone][0]

    async def put(self, zone: str, account: Account) -> None:
        """Follows a `get`."""
        old = self._known[zone][1]
        metadata = {"name": _name(zone, 1 - old), "annotations": {_ZONE_ANNOTATION: zone}}
        item = {"metadata": metadata, "immutable": True, "data": {_KEY: account.model_dump_json()}}
        await self._delete(zone, 1 - old)
        await self._api.create(config_map_path(self._namespace), item)
        self._known[zone] = account, 1 - old
        await self._delete(zone, old)

    async def _read(self, zone: str, slot: int) -> Account | None:
        name = _name(zone, slot)
        data = await read_config_map(self._api, self._namespace, name)
        try:
            return None if data is None else Account.model_validate_json(data.get(_KEY, ""))
        except ValidationError:
            logger.warning("ConfigMap %s cannot be read, and will be replaced", name)
            return None

    async def _delete(self, zone: str, slot: int) -> None:
        selector = f"metadata.name={_name(zone, slot)}"
        await self._api.delete(config_map_path(self._namespace), fieldSelector=selector)


def _name(zone: str, slot: int) -> str:
    """A zone's own name may be too long to be part of another."""
    return f"coldaisle-savings-{hashlib.sha256(zone.encode()).hexdigest()[:12]}-{slot}"
