"""What the user asks of rebalancing."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, WithJsonSchema

from coldaisle_models.support.schema import Schema

Mode = Literal["Off", "Recommend", "Evict"]

# YAML reads a bare Off as false. Refusing that would leave a zone evicting that was told to stop.
_ModeInYaml = Annotated[
    Mode,
    BeforeValidator(lambda value: "Off" if value is False else value),
    WithJsonSchema(
        {"enum": [*get_args(Mode), False], "x-kubernetes-preserve-unknown-fields": True}
    ),
]


class RebalancingPolicy(Schema):
    """Whether running pods are moved, and how fast."""

    mode: _ModeInYaml = "Recommend"
    """Off, Recommend or Evict. Recommend lists in the status what Evict would do."""
    batch_size: int = Field(default=5, ge=1, le=50)
    """The most pods that leave the zone's nodes in one settling time."""
    cooldown_seconds: int = Field(default=1800, ge=0, le=86_400)
    """How long a workload is left alone after one of its pods was evicted."""
    reserve_share: float = Field(default=0.1, ge=0, le=1)
    """With consolidate, the share of the zone's nodes, rounded up, that stay on though empty."""
