"""What a benchmark reports."""

from dataclasses import dataclass
from pathlib import Path

from coldaisle_lab.cluster.processes.programs import unavailable_reason


@dataclass(frozen=True)
class Row:
    measure: str
    figure: str
    target: str = ""
    met: bool | None = None
    """None for a figure that has no target."""
    beside: str = ""
    """The baselines to read the figure against."""


def at_least(measure: str, value: float, target: float, form: str, beside: str = "") -> Row:
    """`form` is a format string, such as `"{:.0f} s"`. NaN misses every target."""
    return Row(
        measure, form.format(value), f"≥ {form.format(target)}", bool(value >= target), beside
    )


def at_most(measure: str, value: float, target: float, form: str, beside: str = "") -> Row:
    return Row(
        measure, form.format(value), f"≤ {form.format(target)}", bool(value <= target), beside
    )


class UnavailableError(Exception):
    """The rest of a benchmark cannot run here. It is skipped, which is not a miss."""


def need_control_plane() -> None:
    if reason := unavailable_reason():
        raise UnavailableError(reason)


def need(folder: Path) -> Path:
    if not folder.is_dir():
        raise UnavailableError(f"there is no folder {folder}")
    return folder
