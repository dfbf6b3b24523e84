"""The course of a command that reads a hall's past, and reports on it as text, JSON or a page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from coldaisle.arguments.outputs import page_file
from coldaisle.console import stderr, warn

if TYPE_CHECKING:
    from pydantic import BaseModel

    from coldaisle_models.files.telemetry.file import Telemetry
    from coldaisle_models.hall.topology import Location
    from coldaisle_operator.sources.queries.source import Source

Found = TypeVar("Found", bound="BaseModel")


@dataclass(frozen=True)
class Origin:
    """Where the readings are: in the `telemetry` file, or else at the `source`."""

    telemetry: Path | None
    source: Source | None
    period: tuple[str, str | None, int]
    """--since, --until and --step-seconds."""
    topology: Path | None
    names: Path | None
    columns: list[str] | None
    timezone: str | None

    def read(self) -> tuple[Telemetry, list[Location]]:
        """Without the cooling meters that are not one zone's own."""
        from coldaisle_models.assessment.corrections.cooling_meters import with_own_cooling

        readings, locations = self._read_all()
        frame, problems = with_own_cooling(readings.frame, locations)
        for problem in problems:
            warn(problem)
        return replace(readings, frame=frame), locations

    def _read_all(self) -> tuple[Telemetry, list[Location]]:
        if self.telemetry:
            from coldaisle.arguments.inputs import load_whole_hall

            return load_whole_hall(self.telemetry, self.topology, self.columns, self.timezone)
        from coldaisle.arguments.prometheus import PrometheusHistory, parse_steps

        assert self.source
        steps = parse_steps(*self.period)
        history = PrometheusHistory(self.source, steps, self.topology, self.names, self.columns)
        return history.telemetry(), history.locations


def report(
    origin: Origin,
    find: Callable[[Telemetry, list[Location]], Found],
    as_text: Callable[[Found], str] | None,
    as_page: Callable[[Found, str], str],
    html: Path | None,
) -> None:
    """Prints what `find` finds, as JSON if there is no `as_text`."""
    with page_file(html, (origin.telemetry, origin.topology, origin.names)) as page:
        found = find(*origin.read())
        if page:
            # The page is passed on, and a URL or a folder's name may hold a secret.
            name = origin.telemetry.name if origin.telemetry else "Prometheus"
            page.write(as_page(found, name).encode(errors="replace"))
    if html:
        stderr.print(f"Wrote {html}")
    print(as_text(found) if as_text else found.model_dump_json(indent=2))
