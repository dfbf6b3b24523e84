import pytest

from tests.faults.relay import open_relay
from tests.faults.site import Site


@pytest.fixture
async def site(lab):
    site = Site(lab)
    await site.build()
    return site


@pytest.fixture
async def relay(lab, monkeypatch):
    """The extender and the operator that start from now on reach the API server through it."""
    direct = lab.kubeconfig_of

    async def relayed(container):
        file = await direct(container)
        if container != "kube-scheduler":
            file.write_text(file.read_text().replace(lab.plane.url, relay.url))
        return file

    async with open_relay(lab) as relay:
        monkeypatch.setattr(lab, "kubeconfig_of", relayed)
        yield relay
