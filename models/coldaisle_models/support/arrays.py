"""Array types and helpers. Throughout, NaN means unknown."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]


def trimmed_mean(values: Floats) -> float:
    """The mean of the known values without their extremes. A median would keep their rounding."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) == 0:
        return np.nan
    cut = max(len(known) // 10, len(known) > 2)
    return float(known[cut : len(known) - cut].mean())
