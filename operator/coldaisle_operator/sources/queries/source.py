"""Which Prometheus to read, and how. This imports nothing heavy, because `--help` reads it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from coldaisle_models.hall.readings import RECORDED, ZONE_FIELDS
from coldaisle_models.support.errors import InputError

MAIN_FIELDS = ("inlet_celsius", "power_watts", "cpu_utilization")
"""What every node should have."""

STEP_SECONDS = 120
"""The usual spacing of history."""

_LABEL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


@dataclass(frozen=True)
class Source:
    url: str = field(repr=False)
    credentials: Path | None = None
    """A folder of files such as `token` and `ca.crt`, which are read anew for each request."""
    headers: Sequence[str] = field(default=(), repr=False)
    """Each as `NAME: VALUE`."""
    queries: Mapping[str, str] = field(default_factory=dict)
    """PromQL by FIELD or FIELD/ZONE, in place of the presets. An empty one turns its field off."""
    node_label: str | None = None
    """A label that names a series' node, to be trusted before the usual ones."""
    inlet_sensors: Sequence[str] = ()
    """Names to prefer to the known ones, wherever a node has such a sensor."""
    power_sensors: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not _is_http_url(self.url):
            raise InputError("Prometheus' URL must look like http://HOST:PORT or https://HOST/PATH")
        if self.node_label is not None and not _LABEL_NAME.fullmatch(self.node_label):
            raise InputError(f"--node-label: {self.node_label!r} is not the name of a label")
        for name, _, zone in (key.partition("/") for key in self.queries):
            if name not in RECORDED:
                raise InputError(
                    f"--query: there is no field {name!r}; choose from {', '.join(RECORDED)}"
                )
            if zone and name not in ZONE_FIELDS:
                raise InputError(f"--query: only {', '.join(ZONE_FIELDS)} can have a zone")


def parse_queries(options: Iterable[str]) -> dict[str, str]:
    queries: dict[str, str] = {}
    for option in options:
        name, equals, query = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError(f"--query {option!r} must look like FIELD=PROMQL")
        if name in queries:
            raise InputError(f"--query is given twice for {name!r}")
        queries[name] = query
    return queries


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = not (parts.query or parts.fragment or "@" in parts.path)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_host and is_plain
