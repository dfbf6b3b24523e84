"""/healthz fails for what only a restart cures."""

import asyncio
import time

from prometheus_client import Counter

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.process.health import stalls
from coldaisle_cluster.process.loops import Loop


async def test_a_stuck_step_and_a_watch_that_stopped_trying_are_stalls_but_an_outage_is_not():
    async def fails():
        raise ApiError(0, "down")

    errors = Counter("errors", "", ["loop"], registry=None)
    loops = [Loop("stuck", asyncio.Event().wait, 60, 0), Loop("failing", fails, 60, 0)]
    idle, refused = (Watch(f"/{kind}", print, print) for kind in ("idle", "refused"))
    idle.active_at = time.monotonic() - 3600
    refused.fail("403 Forbidden")

    tasks = [asyncio.create_task(loop.run(errors)) for loop in loops]
    await asyncio.sleep(0)
    found = stalls([idle, refused], loops)
    for task in tasks:
        task.cancel()

    assert [each.partition(":")[0] for each in found] == ["idle", "stuck"]
    assert loops[1].problem == "down"
