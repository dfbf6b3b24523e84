"""What the custom resources share."""

import re
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import AwareDatetime, Field

from coldaisle_models.support.schema import Schema

GROUP = "coldaisle.dev"
VERSION = "v1alpha1"

NAME_PATTERN = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
HOST_PATTERN = r"^[A-Za-z0-9:][-.A-Za-z0-9_:]*$"

_NAME_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_OBJECT_NAME = re.compile(rf"(?=.{{1,253}}$){_NAME_PART}(\.{_NAME_PART})*")


def is_object_name(name: str) -> bool:
    return _OBJECT_NAME.fullmatch(name) is not None


class Column(NamedTuple):
    """A column of `kubectl get`."""

    name: str
    type: Literal["string", "number", "integer", "boolean", "date"]
    json_path: str
    is_wide: bool = False
    """Shown only with `-o wide`."""


def condition_status(type_: str) -> str:
    """The JSON path of a condition's status."""
    return f'.status.conditions[?(@.type=="{type_}")].status'


class Metadata(Schema):
    name: str
    uid: str | None = None
    resource_version: str | None = None
    annotations: dict[str, str] = Field(default_factory=dict)


class FinalizedMetadata(Metadata):
    """Of a resource whose deletion waits until the operator has undone something."""

    generation: int | None = None
    finalizers: tuple[str, ...] | None = None
    deletion_timestamp: AwareDatetime | None = None


class Condition(Schema):
    """One aspect of a resource's state."""

    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one CamelCase word."""
    message: str = ""
    """Why, for people."""
    last_transition_time: AwareDatetime
    """When the status last changed."""


class Resource(Schema):
    plural: ClassVar[str]
    short_name: ClassVar[str]
    columns: ClassVar[tuple[Column, ...]]

    metadata: Metadata

    @classmethod
    def path(cls, name: str = "") -> str:
        """The API path of the collection, or of one object in it."""
        return f"/apis/{GROUP}/{VERSION}/{cls.plural}/{name}".rstrip("/")

    def to_object(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_none=True)
        return {"apiVersion": f"{GROUP}/{VERSION}", "kind": type(self).__name__, **fields}
