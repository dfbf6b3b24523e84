"""What losing each cooling unit would do, in plain words."""

from coldaisle_models.assessment.unit_loss import LOST_UNIT_KELVIN, UnitLoss
from coldaisle_models.support.text import quoted, some_of

LOSS_HEADING = f"If a cooling unit fails and blows air {LOST_UNIT_KELVIN:g} K warmer (modelled)"


def loss_in_words(loss: UnitLoss) -> str:
    if loss.hottest_range_celsius is None:
        return f"{quoted(loss.unit)}: unknown, as its air has moved too little by itself."
    low, high = loss.hottest_range_celsius
    served = f" It serves {some_of(loss.racks)}." if loss.racks else ""
    return (
        f"{quoted(loss.unit)}: the hottest inlet reaches {low:.0f} to {high:.0f} °C, with "
        f"{loss.inlets_over_redline:,} over the redline.{served}"
    )
