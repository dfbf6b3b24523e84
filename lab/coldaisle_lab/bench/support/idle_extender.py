"""An extender that does nothing: filter passes every node, or only the first.

It has the product's HTTP server and JSON codec, so that the difference is the product's own work.
"""

import sys

import orjson
from aiohttp import web

from coldaisle_lab.cluster.processes.workspace import LOOPBACK, Process, Workspace


async def start_idle_extender(workspace: Workspace, url: str, *, decides: bool = False) -> Process:
    """One that `decides` passes the first node, which is the least that any extender can cost."""
    command = [sys.executable, "-P", "-m", __name__, url.rpartition(":")[2]]
    command += ["decides"] * decides
    process = workspace.start("idle-extender", command)
    await workspace.wait_until_ok(f"{url}/readyz")
    return process


async def _filter(request: web.Request) -> web.Response:
    nodes = orjson.loads(await request.read())["NodeNames"]
    return _reply(orjson.dumps({"NodeNames": nodes[:1] if "decides" in sys.argv else nodes}))


async def _ready(_: web.Request) -> web.Response:
    return _reply(b"{}")


def _reply(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/filter", _filter)
    app.router.add_get("/readyz", _ready)
    web.run_app(app, host=LOOPBACK, port=int(sys.argv[1]), access_log=None, print=None)
