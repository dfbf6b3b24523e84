"""What one plan of a zone hands to the next, and how that is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from coldaisle_models.support.schema import Schema


@dataclass(frozen=True)
class Memory:
    empty_since: Mapping[str, float] = field(default_factory=dict)

    def dumps(self) -> str:
        return _Stored(empty_since=dict(self.empty_since)).model_dump_json()

    @classmethod
    def loads(cls, text: str) -> "Memory":
        """Raises ValueError for text that this release did not write."""
        return cls(_Stored.model_validate_json(text).empty_since)


class _Stored(Schema):
    version: Literal[1] = 1
    empty_since: dict[str, float]
