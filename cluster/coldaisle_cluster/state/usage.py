"""What each workload's pods really use, as the operator publishes it in one ConfigMap."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.api.config_maps import config_map_path, write_config_map
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.quantities import MAX_CORES
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.schema import Schema

CONFIG_MAP = "coldaisle-usage"
_KEY = "usage.json"

RENEW_SECONDS = 1800.0
"""An unchanged table is written again this often, to show that it is still being checked."""

STALE_SECONDS = 2.5 * RENEW_SECONDS


class Use(NamedTuple):
    """What one pod of a workload uses. None is unknown."""

    busy_cores: Annotated[float, Field(ge=0, le=MAX_CORES)] | None
    gpu_utilization: Annotated[float, Field(ge=0, le=1)] | None
    """The busy share of the GPUs that the pod holds."""
    seen_at: int
    """When one of its pods was last measured, in Unix seconds."""


class UsageTable(Schema):
    format_version: Literal[1] = 1
    checked_at: float
    workloads: Mapping[str, Use]

    def is_fresh(self, now: float) -> bool:
        return abs(now - self.checked_at) <= STALE_SECONDS


def expected_demand(demand: Demand, use: Use | None) -> Demand:
    """The same requests with the learned use or, where that is unknown, with use as requested."""
    cores, gpu_utilization, _ = use or (None, None, 0)
    return replace(
        demand,
        busy_cores=demand.requested_cores if cores is None else cores,
        busy_gpus=demand.requested_gpus * (1.0 if gpu_utilization is None else gpu_utilization),
    )


def usage_table(config_map: Json) -> UsageTable:
    return UsageTable.model_validate_json(config_map.get("data", {}).get(_KEY, ""))


def usage_watch(namespace: str, hear: Callable[[UsageTable | None], None]) -> Watch:
    def put(item: Json) -> None:
        hear(usage_table(item))

    selector = f"metadata.name={CONFIG_MAP}"
    return Watch(config_map_path(namespace), put, lambda _: hear(None), field_selector=selector)


async def publish_usage(api: Api, namespace: str, table: UsageTable) -> None:
    await write_config_map(api, namespace, CONFIG_MAP, {_KEY: table.model_dump_json()})
