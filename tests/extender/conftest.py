import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from coldaisle_extender.failover.answered_pods import AnsweredPods
from coldaisle_extender.server.bodies import MAX_BODY_BYTES
from coldaisle_extender.server.routes import SchedulerRoutes
from tests.extender.rig import Rig


@pytest.fixture
async def rig():
    rig = Rig()
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes(
        SchedulerRoutes(rig.verbs, lambda: rig.informed, rig.metrics, AnsweredPods()).routes()
    )
    async with TestClient(TestServer(app)) as rig.client:
        yield rig
