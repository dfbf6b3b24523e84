"""The halls in the shared folder, which come with their telemetry."""

from pathlib import Path

from coldaisle_lab.halls import Hall, load_hall
from coldaisle_models.files.grid import to_history
from coldaisle_models.files.telemetry import read_telemetry
from coldaisle_models.history import History

HALLS = ("reference", "bladecenter", "mixed", "tall", "contained")


def load_with_history(folder: Path) -> tuple[Hall, History]:
    hall = load_hall(folder)
    return hall, to_history(read_telemetry(folder / "telemetry.csv.gz").frame, hall.locations)
