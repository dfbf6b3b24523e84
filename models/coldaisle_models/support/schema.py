"""The base of everything that is stored as JSON, in a resource or in a model bundle."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Schema(BaseModel):
    """Immutable, finite, snake_case in Python and camelCase when stored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        frozen=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
    )


def moment(seconds: float) -> datetime:
    """Unix time in the whole seconds that Kubernetes stores."""
    return datetime.fromtimestamp(int(seconds), UTC)
