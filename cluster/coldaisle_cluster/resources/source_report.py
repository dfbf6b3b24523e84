"""What the operator finds in Prometheus, kept in a ConfigMap for people and for tools."""

from typing import Literal

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.config_maps import read_config_map, write_config_map
from coldaisle_models.support.schema import Schema

CONFIG_MAP = "coldaisle-sources"

_KEY = "report.json"
_MAX_NAMES = 200
_MAX_NAME_CHARACTERS = 100


class Names(Schema):
    count: int
    first: tuple[str, ...]
    """In order, and few enough for a ConfigMap."""

    @classmethod
    def of(cls, names: set[str]) -> "Names | None":
        first = tuple(name[:_MAX_NAME_CHARACTERS] for name in sorted(names)[:_MAX_NAMES])
        return cls(count=len(names), first=first) if names else None


class FieldReport(Schema):
    exporters: dict[str, int]
    """How many nodes have their value from each exporter, or from the user's `query`."""
    error: str | None = None
    """Why the last query failed."""
    unmatched_series: Names | None = None
    """They fit no node, or several."""
    nodes_without_series: Names | None = None
    """Left out for an optional field that no node has."""
    set_aside: Names | None = None
    """The nodes whose latest sample is impossible or contradictory."""
    frozen: Names | None = None
    passed_over: Names | None = None
    """The names of the sensors of those servers in which no name is known."""


class SourceReport(Schema):
    format_version: Literal[1] = 1
    fields: dict[str, FieldReport]


async def write_report(api: Api, namespace: str, report: SourceReport) -> None:
    text = report.model_dump_json(indent=2, exclude_none=True)
    await write_config_map(api, namespace, CONFIG_MAP, {_KEY: text})


async def read_report(api: Api, namespace: str) -> SourceReport | None:
    """None if the operator has never read a Prometheus."""
    data = await read_config_map(api, namespace, CONFIG_MAP)
    return None if data is None else SourceReport.model_validate_json(data[_KEY])
