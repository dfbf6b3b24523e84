"""Each case runs in a process of its own, because how that process ends is the subject."""

import asyncio
import os
import sys

import pytest

from coldaisle_cluster.resources import CoolingZone, Metadata

SCRIPT = """
import asyncio, contextlib, signal, types
from coldaisle_cluster.process.loops import Loop
from coldaisle_operator import service
from coldaisle_operator.settings import Settings
import kopf

async def dies():
    raise RuntimeError("a bug")

async def is_signalled():
    signal.raise_signal(signal.SIGTERM)

async def never_stops():
    signal.raise_signal(signal.SIGTERM)
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

def a_step(step):
    return lambda operator: operator.repeat(Loop("test", step, 60))

def a_listener_with_a_bug(operator):
    zones = next(watch for watch in operator.watches if watch.kind == "coolingzones")

    @kopf.on.startup(registry=operator.registry)
    async def spoil(**_):
        zones.tell_first(lambda item: "a bug" + 1, print)

def register(operator):
    async def say():
        print("cleaned up", flush=True)

    {register}(operator)
    operator.on_cleanup("test", say)

service.CONCERNS = (service.zones, types.SimpleNamespace(register=register))
service._STOP_SECONDS = {stop_seconds}
asyncio.run(service.serve(Settings()))
"""

ZONE = CoolingZone(metadata=Metadata(name="any")).to_object()

ENDINGS = {
    "a signal": ("a_step(is_signalled)", 60, 0, ["cleaned up"]),
    "a loop dies": ("a_step(dies)", 60, 1, ["cleaned up", "RuntimeError: a bug"]),
    "a listener of Kopf's dies": ("a_listener_with_a_bug", 60, 1, ["cleaned up", "TypeError"]),
    "a part hangs on its way out": ("a_step(never_stops)", 6, -9, ["cleaned up"]),
}


@pytest.mark.parametrize(("register", "seconds", "status", "said"), ENDINGS.values(), ids=ENDINGS)
async def test_the_process_ends_with_any_of_its_parts(
    lab, tmp_path, register, seconds, status, said
):
    await lab.api.create(CoolingZone.path(), ZONE)
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", SCRIPT.format(register=register, stop_seconds=seconds)),
        cwd=tmp_path,
        env=os.environ | {"KUBECONFIG": str(await lab.kubeconfig_of("operator"))},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await asyncio.wait_for(process.communicate(), 120)

    assert process.returncode == status, output
    assert all(each in output.decode() for each in said)
