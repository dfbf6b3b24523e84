"""Each case runs in a process of its own, because how that process ends is the subject."""

import subprocess
import sys

import pytest

SCRIPT = """
import asyncio, contextlib
from kubernetes.aio.client import ApiClient
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.api.watch import Watch
from coldaisle_operator import service
from coldaisle_operator.settings import Settings

async def watches(api, inventory, record, stop):
    await stop.wait()

async def is_signalled(api, inventory, record, stop):
    stop.set()

async def dies(*_):
    raise RuntimeError("a bug")

async def never_stops(api, inventory, record, stop):
    stop.set()
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

async def works():
    pass

service.watch, service._STOP_SECONDS = {kopf}, 0.5
operator = service.Operator(Api(ApiClient(), Settings().timing), Settings(), None)
Watch.run = lambda self, api: asyncio.sleep(60)
operator._loops = [Loop("test", {step}, 1)]
asyncio.run(operator.run())
"""

ENDINGS = {
    "a signal": ("is_signalled", "works", 0, ""),
    "Kopf dies": ("dies", "works", 1, "a bug"),
    "Kopf hangs on its way out": ("never_stops", "works", 1, "Kopf to stop"),
    "a loop dies": ("watches", "dies", 1, "a bug"),
}


@pytest.mark.parametrize(("kopf", "step", "status", "message"), ENDINGS.values(), ids=ENDINGS)
def test_the_process_ends_with_any_of_its_parts(kopf, step, status, message):
    command = [sys.executable, "-P", "-c", SCRIPT.format(kopf=kopf, step=step)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    assert ended.returncode == status
    assert message in ended.stderr
