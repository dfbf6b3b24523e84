"""What a bundle knows of how the air of several cooling units mixes at each inlet."""

from typing import Self

from pydantic import Field, model_validator

from coldaisle_models.support.schema import Schema


class MixingFit(Schema):
    units: tuple[str, ...] = Field(min_length=2)
    shares: tuple[tuple[float, ...], ...]
    """[node, unit]: the part of the inlet's supply air that comes from the unit. Rows sum to 1."""
    covariance: tuple[tuple[float, ...], ...]
    """[unit, unit]: that of a typical inlet's shares."""
    error_scales: tuple[float, ...]
    """Each node's error, as a multiple of that typical one."""

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        sizes = {len(self.covariance), *map(len, self.covariance), *map(len, self.shares)}
        if sizes != {len(self.units)} or len(self.shares) != len(self.error_scales):
            raise ValueError(
                "the shares should have a row for each node and a column for each unit"
            )
        return self
