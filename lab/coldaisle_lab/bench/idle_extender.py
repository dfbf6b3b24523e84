"""An extender that does nothing: every node passes, and scores 0.

It has the product's HTTP server, JSON codec and encoder of scores, so that the difference is the
product's own work.
"""

import sys

import orjson
from aiohttp import web

from coldaisle_extender.protocol import prioritize_reply
from coldaisle_lab.cluster.workspace import LOOPBACK, Process, Workspace


async def start_idle_extender(workspace: Workspace, url: str, *, mute: bool = False) -> Process:
    """A mute one sends no score at all, which is the least that any extender can cost."""
    command = [sys.executable, "-P", "-m", __name__, url.rpartition(":")[2]]
    command += ["mute"] * mute
    process = workspace.start("idle-extender", command)
    await workspace.wait_until_ok(f"{url}/readyz")
    return process


async def _filter(request: web.Request) -> web.Response:
    return _reply(orjson.dumps({"NodeNames": orjson.loads(await request.read())["NodeNames"]}))


async def _prioritize(request: web.Request) -> web.Response:
    nodes = orjson.loads(await request.read())["NodeNames"]
    return _reply(prioritize_reply(nodes, [0] * len(nodes)))


async def _say_nothing(request: web.Request) -> web.Response:
    await request.read()
    return _reply(b"[]")


async def _ready(_: web.Request) -> web.Response:
    return _reply(b"{}")


def _reply(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/filter", _filter)
    app.router.add_post("/prioritize", _say_nothing if "mute" in sys.argv else _prioritize)
    app.router.add_get("/readyz", _ready)
    web.run_app(app, host=LOOPBACK, port=int(sys.argv[1]), access_log=None, print=None)
