"""From the rows of a telemetry file to a zone's saving."""

from collections.abc import Sequence

import polars as pl

from coldaisle_models.assessment.corrections.switched_off import with_switched_off
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.topology import Location
from coldaisle_models.verification.findings import ZoneSaving
from coldaisle_models.verification.saving import without_figures, zone_saving
from coldaisle_models.verification.totals import FIELDS, hourly_totals


def verify_zone(
    frame: pl.DataFrame, locations: Sequence[Location], changed_at: float
) -> ZoneSaving:
    """Nodes that never report power or load, such as sensors, take no part."""
    zone = locations[0].zone
    frame = frame.select("time", "node", *(name for name in FIELDS if name in frame))
    if "power_watts" not in frame:
        return without_figures(zone, "No server has a power meter (power_watts).")
    history = with_switched_off(to_history(frame, locations), frame)
    if not history.columns:
        return without_figures(zone, "None of its nodes has readings.")
    return zone_saving(zone, hourly_totals(history, changed_at), changed_at)
