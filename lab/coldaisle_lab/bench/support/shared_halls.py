"""The halls in the shared folder, which come with their telemetry."""

from pathlib import Path

from coldaisle_lab.halls import Hall, load_hall
from coldaisle_models.files.telemetry.file import read_telemetry
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.history import History

HALLS = ("reference", "bladecenter", "mixed", "tall", "contained")


def load_with_history(folder: Path) -> tuple[Hall, History]:
    hall = load_hall(folder)
    return hall, to_history(read_telemetry(folder / "telemetry.csv.gz").frame, hall.locations)
