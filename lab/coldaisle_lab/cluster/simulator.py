"""Simulated BMCs for a cluster's own Nodes: `python -m coldaisle_lab.cluster.simulator HOST:PORT`.

The first scrape brings a day of history, so that the operator has something to train on. From then
on the readings answer the cluster's pods, each of which uses what it requests.
"""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from aiohttp import web

from coldaisle_cluster.api.client import Api, connect
from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_cluster.process.health import Address, serving
from coldaisle_lab.cluster.kubelets import busy_cores
from coldaisle_lab.cluster.monitoring.bmcs import Bmcs
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, Hall, Shape, generate_hall, simulate_history
from coldaisle_models.hall.topology import Location

_HISTORY_HOURS = 24


def hall_around(locations: Sequence[Location]) -> Hall:
    """One row of generated racks, in which only the places of these nodes are taken."""
    places = {
        (each.position, int(each.slot)): each for each in locations if each.position and each.slot
    }
    if not places:
        raise LabError("no Node is annotated with a position and a slot")
    racks, slots = map(max, zip(*places, strict=True))
    full = generate_hall(shape=Shape(racks=(racks,), slots=slots))
    taken = [(position - 1) * slots + slot - 1 for position, slot in places]
    return replace(
        full,
        locations=tuple(places.values()),
        idle_watts=full.idle_watts[taken],
        extra_watts=full.extra_watts[taken],
        offset_kelvin=full.offset_kelvin[taken],
        heat=full.heat[np.ix_(taken, taken)],
    )


class Simulator:
    def __init__(self, api: Api, hall: Hall) -> None:
        self._api = api
        self._busy_cores: dict[str, float] = {}
        self._bmcs = Bmcs(Air(hall), lambda: self._busy_cores)
        self._past = "".join(self._bmcs.past(simulate_history(hall, _HISTORY_HOURS)))

    async def answer_scrape(self, _: web.Request) -> web.Response:
        running = await self._api.items("/api/v1/pods", fieldSelector="status.phase=Running")
        self._busy_cores = busy_cores(running)
        past, self._past = self._past, ""
        return web.Response(text=past + self._bmcs.scrape())


async def serve(address: Address) -> None:
    async with connect() as api:
        nodes = await api.items("/api/v1/nodes")
        simulator = Simulator(api, hall_around([read_annotations(n).location for n in nodes]))
        async with serving(address, [web.get("/metrics", simulator.answer_scrape)]):
            await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(Address.parse(sys.argv[1])))
