"""A real Prometheus or VictoriaMetrics that holds whatever a test module put in it."""

import asyncio
import os
import shutil
from contextlib import contextmanager

import pytest
import requests

from coldaisle_lab.cluster.monitoring.prometheus import PrometheusServer
from coldaisle_lab.cluster.processes.workspace import LOOPBACK, open_workspace


@contextmanager
def prometheus_with(programs, pages):
    """Gives its URL. The samples need timestamps, as nothing is scraped afterwards."""
    with open_workspace() as workspace:
        server = PrometheusServer(programs, workspace)

        async def fill():
            async with server.running():
                await server.backfill(pages)

        asyncio.run(fill())
        yield server.url


@contextmanager
def victoria_metrics_with(pages):
    if not (program := shutil.which("victoria-metrics")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("victoria-metrics is not on PATH")
    with open_workspace() as workspace:
        address = f"{LOOPBACK}:{workspace.free_port()}"
        url = f"http://{address}"
        flags = ["-memory.allowedBytes=200MB", "-search.latencyOffset=1ms", "-search.disableCache"]
        workspace.start("victoria-metrics", [program, f"-httpListenAddr={address}", *flags])
        asyncio.run(workspace.wait_until_ok(f"{url}/health"))
        text = "".join(pages) + "loaded 1\n"
        requests.post(f"{url}/api/v1/import/prometheus", text, timeout=30).raise_for_status()

        def is_loaded():
            requests.get(f"{url}/internal/force_flush", timeout=30)
            return requests.get(f"{url}/api/v1/export?match[]=loaded", timeout=30).text

        asyncio.run(workspace.wait_for(is_loaded, "the samples"))
        yield url


def sample(metric, value, at, **labels):
    pairs = ",".join(f'{label}="{text}"' for label, text in labels.items())
    return f"{metric}{{{pairs}}} {value} {round(at * 1000)}\n"
