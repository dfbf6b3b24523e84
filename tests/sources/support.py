"""A real Prometheus that holds whatever a test module put in it."""

import asyncio
from contextlib import contextmanager

from coldaisle_lab.cluster.prometheus import PrometheusServer
from coldaisle_lab.cluster.workspace import open_workspace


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


def sample(metric, value, at, **labels):
    pairs = ",".join(f'{label}="{text}"' for label, text in labels.items())
    return f"{metric}{{{pairs}}} {value} {round(at * 1000)}\n"
