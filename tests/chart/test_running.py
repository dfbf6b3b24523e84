"""What differs once the programs run from a release, on the real API server."""

from datetime import datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from kubernetes.aio.config import incluster_config

from coldaisle_cluster.api.client import ApiError, connect
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.cluster.chart import Chart
from tests.e2e.operator_support import QUICK, has_reason, wait_for_object

EVICT = {"rebalancing": {"mode": "Evict"}}


async def test_a_zone_that_has_left_the_values_no_longer_evicts(lab):
    async def shows(zone, reason):
        await wait_for_object(lab, CoolingZone, zone, has_reason("Rebalancing", reason))

    earlier = Chart.render(lab.plane.programs, {"zones": {"kept": EVICT, "removed": EVICT}})
    own = CoolingZone(metadata=Metadata(name="own")).to_object() | {"spec": EVICT}
    await lab.create(*earlier.of_kind("CoolingZone"), own)
    await lab.configure({"rebalancing": {"allowEviction": True}, "zones": {"kept": EVICT, "7": {}}})
    await lab.start_operator(*QUICK)

    await shows("removed", "RemovedFromValues")
    # All that holds the others back is that they are empty.
    await shows("kept", "NoNodes")
    await shows("own", "NoNodes")

    adopted = {"metadata": {"annotations": {"coldaisle.dev/from-values": None}}}
    await lab.api.patch(CoolingZone.path("removed"), adopted)
    await shows("removed", "NoNodes")


async def test_a_pod_uses_its_account_and_follows_the_rotated_token(lab, monkeypatch):
    async with connect(await lab.kubeconfig_of("extender")) as api:
        header = await api.configuration.get_api_key_with_prefix("BearerToken")
        server, authority = urlsplit(api.configuration.host), api.configuration.ssl_ca_cert
    token = lab.workspace.write("token", "expired")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", server.hostname)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", token)
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", authority)
    # The client would read the file only once a minute.
    no_wait = SimpleNamespace(datetime=datetime, timedelta=lambda **_: timedelta(0))
    monkeypatch.setattr(incluster_config, "datetime", no_wait)

    async with connect() as api:
        with pytest.raises(ApiError, match="Unauthorized"):
            await api.items("/api/v1/nodes")
        token.write_text(header.split()[1])
        assert await api.items("/api/v1/nodes") == []
