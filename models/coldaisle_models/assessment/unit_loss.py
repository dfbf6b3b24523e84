"""What losing each of a zone's cooling units would do to its inlets."""

from collections.abc import Mapping

import numpy as np

from coldaisle_models.assessment.figures import Figure, Finding, Range
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import natural_key
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.training.mixing import fit_mixing

LOST_UNIT_KELVIN = 10.0
"""How much warmer a failed unit is taken to blow. It is a usual rise from supply to return air."""
_STANDARD_ERRORS = 2.0


class UnitLoss(Finding):
    """All but `unit` are absent where the readings cannot tell that unit's air from another's."""

    unit: str
    racks: tuple[str, ...] | None = None
    """Those that get more than an even part of their air from it."""
    hottest_celsius: Figure | None = None
    """The hottest inlet after the loss, from each inlet's highest reading."""
    hottest_range_celsius: Range | None = None
    inlets_over_redline: int | None = None


def unit_losses(
    history: History, highest_celsius: Mapping[str, float], redline_celsius: float
) -> tuple[UnitLoss, ...]:
    """Empty for fewer than two units. `highest_celsius` has each inlet's highest reading."""
    if len(units := sorted(history.unit_supply_celsius)) < 2 or not highest_celsius:
        return ()
    mixing, losses = fit_mixing(history, own_watts(history, None)), []
    highest = np.array([highest_celsius.get(each.node, np.nan) for each in history.locations])
    for unit in units:
        if mixing is None or (served := mixing.served_by([unit])) is None:
            losses.append(UnitLoss(unit=unit))
            continue
        warmer_kelvin = LOST_UNIT_KELVIN * (np.array(mixing.units) == unit)
        after = highest + mixing.shares @ warmer_kelvin
        error = _STANDARD_ERRORS * mixing.error(warmer_kelvin)
        racks = {each.rack for each in history.locations if each.rack}
        of_nodes = np.array([each.rack for each in history.locations])
        losses.append(
            UnitLoss(
                unit=unit,
                racks=tuple(
                    sorted(
                        (r for r in racks if served[of_nodes == r].mean() > 0.5), key=natural_key
                    )
                ),
                hottest_celsius=np.nanmax(after),
                hottest_range_celsius=(np.nanmax(after - error), np.nanmax(after + error)),
                inlets_over_redline=int((after > redline_celsius).sum()),
            )
        )
    return tuple(losses)
