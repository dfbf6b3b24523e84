"""Puts objects straight into the lab's etcd, as restoring a backup does.

That is many times faster than creating each and then writing its status. The API server reads
JSON as readily as its own encoding, and serves the objects like any others.
"""

from base64 import b64encode
from collections.abc import Iterable
from itertools import islice

import aiohttp
import orjson

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.control_plane import ControlPlane

_FOLDERS = {"Node": "minions", "Pod": "pods", "PodDisruptionBudget": "poddisruptionbudgets"}
_PER_TRANSACTION = 64
"""etcd takes 128 operations and 1.5 MiB in one."""


async def restore(plane: ControlPlane, items: Iterable[Json]) -> None:
    puts = map(_put, items)
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        while batch := list(islice(puts, _PER_TRANSACTION)):
            body = orjson.dumps({"success": batch})
            async with session.post(f"{plane.etcd_url}/v3/kv/txn", data=body) as reply:
                await reply.read()


def _put(item: Json) -> Json:
    metadata = item["metadata"]
    parts = "/registry", _FOLDERS[item["kind"]], metadata.get("namespace"), metadata["name"]
    pair = {"key": "/".join(filter(None, parts)).encode(), "value": orjson.dumps(item)}
    return {"request_put": {name: b64encode(data).decode() for name, data in pair.items()}}
