"""Topology from the annotations on a Node, or on a NodeTelemetry that has no Node."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from pydantic import Field, ValidationError

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.quantities import node_gpus, parse_cores
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.hall.topology import Location

TOPOLOGY_FIELDS = ("zone", "row", "rack", "position", "slot", "chassis", "hardware")
_KEYS = {field: f"{GROUP}/{field}" for field in TOPOLOGY_FIELDS} | {
    "redline_celsius": f"{GROUP}/redline-celsius"
}
BMC_ANNOTATION = f"{GROUP}/bmc"
SENSOR_ANNOTATIONS = {
    "inlet_celsius": f"{GROUP}/inlet-sensor",
    "power_watts": f"{GROUP}/power-sensor",
}
KEEP_ON_ANNOTATION = f"{GROUP}/keep-on"
KEYS = (*_KEYS.values(), KEEP_ON_ANNOTATION, BMC_ANNOTATION, *SENSOR_ANNOTATIONS.values())
"""Every annotation that a user may set."""

_LIKENESS = 0.9
"""High, as every key has the same prefix."""


class _Annotations(Location):
    rack: str | None = Field(default=None, max_length=100)
    """It becomes a key in its zone's status, and the API server refuses a long one."""
    redline_celsius: float | None = Field(default=None, ge=10, le=60)


@dataclass(frozen=True, slots=True)
class Annotated:
    location: Location
    redline_celsius: float | None
    problems: tuple[str, ...]
    """A message for each annotation that was ignored."""
    aliases: tuple[str, ...] = ()
    """The node's host names and addresses."""
    bmc: tuple[str, ...] = ()
    """What else its series call it."""
    sensors: tuple[tuple[str, str], ...] = ()
    """Each field for which a sensor was chosen, with that sensor's name."""


def is_annotated(item: Json) -> bool:
    """A NodeTelemetry with no Node and no annotation is a leftover, not a sensor."""
    return not (item["metadata"].get("annotations") or {}).keys().isdisjoint(_KEYS.values())


@lru_cache(maxsize=1024)
def intended_key(key: str) -> str | None:
    """The one of `KEYS` that a key is, or is a misspelling of."""
    matches = get_close_matches(key.lower(), KEYS, 1, _LIKENESS) if "aisle" in key.lower() else ()
    return matches[0] if matches else None


def user_annotations(item: Json) -> dict[str, str]:
    """The annotations that a user set for Coldaisle, as written, even if misspelled or invalid."""
    annotations = item["metadata"].get("annotations") or {}
    return {sys.intern(key): value for key, value in annotations.items() if intended_key(key)}


def read_annotations(item: Json) -> Annotated:
    """Never fails: one mistyped annotation must not take the node out of its zone."""
    annotations: Mapping[str, str] = item["metadata"].get("annotations") or {}
    given = {field: annotations.get(key, "").strip() for field, key in _KEYS.items()}
    fields: dict[str, object] = {field: value for field, value in given.items() if value}
    cpus = parse_cores(((item.get("status") or {}).get("capacity") or {}).get("cpu"))
    fields |= {"node": item["metadata"]["name"], "cpus": cpus or None}
    gpus, shares_per_gpu = node_gpus(item)
    if gpus:
        fields |= {"gpus": gpus, "shares_per_gpu": shares_per_gpu}

    problems = []
    try:
        parsed = _Annotations.model_validate(fields)
    except ValidationError as error:
        for problem in error.errors():
            field = str(problem["loc"][0])
            problems.append(f"{_KEYS[field]}={fields.pop(field)!r} is ignored: {problem['msg']}")
        parsed = _Annotations.model_validate(fields)
    location = Location(**parsed.model_dump(by_alias=False, exclude={"redline_celsius"}))
    bmc = tuple(annotations.get(BMC_ANNOTATION, "").replace(",", " ").split())
    chosen = (
        (field, annotations.get(key, "").strip()) for field, key in SENSOR_ANNOTATIONS.items()
    )
    sensors = tuple((field, name) for field, name in chosen if name)
    return Annotated(
        location, parsed.redline_celsius, tuple(problems), _aliases(item), bmc, sensors
    )


def _aliases(item: Json) -> tuple[str, ...]:
    hostname = (item["metadata"].get("labels") or {}).get("kubernetes.io/hostname")
    addresses = (item.get("status") or {}).get("addresses") or ()
    return tuple(filter(None, (hostname, *(each.get("address") for each in addresses))))


def annotation_key(field: str) -> str:
    return _KEYS[field]


def to_annotations(location: Location, *, only_set: bool = False) -> dict[str, str]:
    """With `only_set`, the default zone is left out unless it was asked for."""
    fields = [f for f in TOPOLOGY_FIELDS if f in location.model_fields_set or not only_set]
    values = {_KEYS[field]: getattr(location, field) for field in fields}
    return {
        key: value if isinstance(value, str) else f"{value:g}"
        for key, value in values.items()
        if value is not None
    }
