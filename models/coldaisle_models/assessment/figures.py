"""What every finding is made of."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer

Figure = Annotated[float, PlainSerializer(lambda value: round(value, 3) + 0.0)]
"""Adding zero turns −0.0 into 0.0."""

Range = tuple[Figure, Figure]


class Finding(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)
