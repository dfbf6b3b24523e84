"""What the chart's processes connect to, listen on and write, by their system calls."""

import asyncio
import os
import re
import shutil
from urllib.parse import urlsplit

import aiohttp
import pytest

from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.steps import build_hall
from coldaisle_lab.cooling.bacnet import BacnetEmulator
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.snmp import SnmpEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.halls import Air, Shape, generate_hall, simulate_history
from tests.e2e.cooling_support import grant_secret, unit_object
from tests.e2e.operator_support import QUICK
from tests.receiver import receiving

CALLS = "bind,connect,sendto,sendmsg,sendmmsg,openat,mkdir,mkdirat"
ADDRESS = re.compile(r'(\w+)\(.*sin6?_port=htons\((\d+)\).*?"([0-9a-f.:]+)"')
WRITE = re.compile(r'(?:openat\(\w+, |mkdir(?:at)?\((?:\w+, )?)"([^"]+)", (?:O_WRONLY|O_RDWR|0\d+)')


@pytest.fixture
def traces(lab, monkeypatch):
    """Whatever starts from now on, and its children, leave a file of their calls by its name."""
    if not (shutil.which("strace") or os.environ.get("CI")):
        pytest.skip("strace is not installed")
    start = lab.workspace.start

    def start_traced(name, command, env=None):
        strace = ["strace", "-D", "-f", "--seccomp-bpf", f"--trace={CALLS}", f"-o{name}.trace"]
        # The image's modules are compiled when it is built.
        return start(name, [*strace, *command], {**(env or {}), "PYTHONDONTWRITEBYTECODE": "1"})

    monkeypatch.setattr(lab.workspace, "start", start_traced)
    return lambda name: (lab.workspace.folder / f"{name}.trace").read_text()


def endpoints(*urls):
    return {(each.hostname, each.port) for each in map(urlsplit, urls)}


def addresses(trace, *, listening):
    """Port 0 is a program's probe of which address families there are."""
    found = (each for each in ADDRESS.findall(trace) if (each[0] == "bind") == listening)
    return {(host, int(port)) for _, port, host in found if port != "0"}


@pytest.fixture
async def units(lab):
    """The addresses of a cooling unit of each protocol."""
    emulators = (
        ModbusEmulator(SimulatedUnit(), 0.1),
        BacnetEmulator(SimulatedUnit()),
        SnmpEmulator(SimulatedUnit(), "v3"),
    )
    await grant_secret(lab)
    for number, emulator in enumerate(emulators):
        await emulator.start()
        await lab.create(unit_object(f"unit-{number}", emulator.spec("elsewhere")))
    yield [f"//127.0.0.1:{each.port}" for each in emulators]
    for emulator in emulators:
        await emulator.close()


async def test_the_processes_keep_to_their_peers_ports_and_volume(lab, traces, units, tmp_path):
    hall = generate_hall(shape=Shape(racks=(2,), slots=2))
    await build_hall(lab, Air(hall), simulate_history(hall, hours=6))
    zone = CoolingZone(metadata=Metadata(name="hall"), spec={"fixed_supply_celsius": 18})
    await lab.create(zone.to_object())
    args = lab.chart.container("operator")["args"]
    (prometheus,) = (arg.partition("=")[2] for arg in args if arg.startswith("--prometheus-url"))

    async with receiving(tmp_path) as webhook, aiohttp.ClientSession() as session:

        async def get(url, **headers):
            async with session.get(url, headers=headers, ssl=False) as reply:
                return reply.status, await reply.text()

        async def has_model():
            return "version=" in (await get(f"{extender.health_url}/metrics"))[1]

        operator, extender, scheduler = await asyncio.gather(
            lab.start_operator(*QUICK, f"--webhook-dir={tmp_path}"),
            lab.start_extender(),
            lab.start_scheduler(),
        )
        await lab.wait_for(has_model, "a trained model in the extender")
        await lab.wait_for(lambda: webhook.bodies, "advice")
        await lab.create(objects.pod("placed"))
        await lab.wait_until_bound(1)
        paths = ("/healthz", "/metrics", "/configz", "/debug/pprof/")
        strangers = [(await get(scheduler.health_url + path))[0] for path in paths]
        assert strangers == [200, 403, 403, 403]
        admin = await lab.api.configuration.get_api_key_with_prefix("BearerToken")
        admins = [(await get(scheduler.health_url + p, Authorization=admin))[0] for p in paths]
        assert admins == [200, 200, 200, 404]

    api = lab.plane.url
    expected = {
        "operator": ([api, prometheus, webhook.url, *units], [operator.health_url]),
        "extender": ([api], [extender.health_url, lab.extender_url]),
        "kube-scheduler": ([api, lab.extender_url], [scheduler.health_url]),
    }
    for name, (peers, served) in expected.items():
        trace = traces(name)
        assert addresses(trace, listening=False) == endpoints(*peers), name
        assert addresses(trace, listening=True) == endpoints(*served), name
        written = {path for path in WRITE.findall(trace) if not path.startswith("/dev/")}
        volume = {path for path in written if path.startswith(str(lab.history_folder))}
        assert (written - volume, bool(volume)) == (set(), name == "operator"), name
