"""`map --watch`: in place on a terminal, and as one frame after another anywhere else."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from rich.console import Group
from rich.live import Live
from rich.text import Text

from coldaisle.console import warn
from coldaisle.plugin.map.maps import RackMap, draw_maps, maps_of, require_zone
from coldaisle.plugin.output import Format, serialized, stdout
from coldaisle.plugin.reader import Reader
from coldaisle.views.rack_map.picture import Quantity
from coldaisle_cluster.api.client import Api
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import printable

_FRAME_SECONDS = 1.0
_STALENESS_SECONDS = 10.0
"""Readings go stale and advice expires without any event."""


async def follow_maps(api: Api, zone: str | None, by: Quantity, output: Format | None) -> None:
    """Show the map whenever it changes, until interrupted."""
    # Each frame names the watches that fail. Their retries would fill the screen.
    logging.disable(logging.WARNING)
    async with aclosing(_changes(api, zone)) as changes:
        if output:
            await _stream(changes, output)
        elif stdout().is_interactive:
            await _redraw(changes, by)
        else:
            await _append(changes, by)


async def _stream(changes: AsyncGenerator[RackMap], output: Format) -> None:
    async for maps in changes:
        print("---\n" * (output == "yaml") + serialized(maps, output), end="", flush=True)


async def _redraw(changes: AsyncGenerator[RackMap], by: Quantity) -> None:
    console = stdout()
    with Live(console=console, auto_refresh=False) as live:
        async for maps in changes:
            warnings = (Text(f"warning: {printable(each)}", "yellow") for each in maps.warnings)
            live.update(Group(_heading(), *warnings, draw_maps(maps, by, console)), refresh=True)


async def _append(changes: AsyncGenerator[RackMap], by: Quantity) -> None:
    console, before, warned = stdout(), None, set[str]()
    async for maps in changes:
        for warning in sorted(set(maps.warnings) - warned):
            warn(warning)
        warned = set(maps.warnings)
        picture = draw_maps(maps, by, console)
        if (drawn := list(console.render(picture))) != before:
            console.print(Group(_heading(), picture, Text()))
        before = drawn


def _heading() -> Text:
    return Text(f"{moment(time.time()):%Y-%m-%d %H:%M:%S} UTC", "dim")


async def _changes(api: Api, zone: str | None) -> AsyncGenerator[RackMap]:
    """The map whenever it changes. The first list tells what the user may not see."""
    reader = Reader(api)
    watches = await reader.read_zones()
    require_zone(reader, zone)
    at_first, changed = reader.warnings, asyncio.Event()
    for watch in watches:
        watch.tell_first(lambda _: changed.set(), lambda _: changed.set())
    tasks = [asyncio.create_task(watch.run(api)) for watch in watches]
    try:
        before, warned, made_at = None, None, 0.0
        while True:
            failures = tuple(
                f"the map may be out of date: {watch.problem}"
                for watch in watches
                if watch.has_failed and watch.problem
            )[:1]
            warnings = at_first + failures
            is_old = time.monotonic() - made_at >= _STALENESS_SECONDS
            if changed.is_set() or is_old or warnings != warned:
                changed.clear()
                maps = maps_of(reader, zone, warnings)
                if maps != before:
                    yield maps
                before, warned, made_at = maps, warnings, time.monotonic()
            # A watch only ends by a fault.
            for task in (await asyncio.wait(tasks, timeout=_FRAME_SECONDS))[0]:
                task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
