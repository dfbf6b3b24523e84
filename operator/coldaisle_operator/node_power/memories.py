"""What the planner has learned of each zone, kept in one ConfigMap across restarts."""

import logging
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.config_maps import read_config_map, write_config_map
from coldaisle_models.node_power.memory import Memory

logger = logging.getLogger(__name__)

CONFIG_MAP = "coldaisle-power"

_MAX_CHARACTERS = 900_000


async def load_memories(api: Api, namespace: str) -> dict[str, Memory]:
    """A zone whose memory cannot be read starts anew, and so keeps the fixed reserve."""
    stored = await read_config_map(api, namespace, CONFIG_MAP) or {}
    memories = {}
    for zone, text in stored.items():
        try:
            memories[zone] = Memory.loads(zlib.decompress(b64decode(text)).decode())
        except (ValueError, zlib.error):
            logger.warning("The stored forecast of zone %s is unreadable, and starts anew", zone)
    return memories


async def store_memories(api: Api, namespace: str, memories: Mapping[str, Memory]) -> None:
    """Each zone's is its versioned JSON, compressed with zlib and then in Base64."""
    data = {
        zone: b64encode(zlib.compress(memory.dumps().encode())).decode()
        for zone, memory in memories.items()
    }
    while sum(map(len, data.values())) > _MAX_CHARACTERS:
        del data[largest := max(data, key=lambda zone: len(data[zone]))]
        logger.warning("There is no room to store the forecast of zone %s", largest)
    await write_config_map(api, namespace, CONFIG_MAP, data)
