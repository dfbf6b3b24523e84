import pytest
from pydantic import ValidationError

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.resources import NodePower

IPMI = {"ipmi": {"host": "bmc-1", "secretName": "bmc"}}


def redfish(url):
    return {"redfish": {"url": url, "secretName": "bmc"}}


GOOD = [
    IPMI,
    redfish("https://bmc-1.example:8443/redfish/v1/Systems/System.Embedded.1"),
    redfish("https://[fd00::1]/redfish/v1/Systems/1"),
    redfish("http://127.0.0.1:8000/redfish/v1/Systems/1"),
    {"bareMetalHost": {"namespace": "metal3", "name": "host-1"}},
]
BAD = [
    None,
    {},
    IPMI | redfish("https://bmc-1/redfish/v1/Systems/1"),
    redfish("http://bmc-1.example/redfish/v1/Systems/1"),
    redfish("http://127.0.0.1.example/redfish/v1/Systems/1"),
    redfish("https://admin:hunter2@bmc-1/redfish/v1/Systems/1"),
    redfish("https://bmc-1"),
    {"ipmi": {"host": "bmc-1", "secretName": "../other"}},
    {"ipmi": {"host": "bmc-1", "port": 0, "secretName": "bmc"}},
]


def item(spec):
    head = {"apiVersion": "coldaisle.dev/v1alpha1", "kind": "NodePower"}
    return head | {"metadata": {"name": "a"}} | ({} if spec is None else {"spec": spec})


@pytest.mark.parametrize("spec", BAD, ids=str)
def test_a_bad_spec_is_refused_without_showing_a_password(spec):
    with pytest.raises(ValidationError) as refusal:
        NodePower.model_validate(item(spec))
    assert "hunter2" not in str(refusal.value)


async def test_the_api_server_takes_and_refuses_the_same(lab):
    for spec in GOOD:
        NodePower.model_validate(await lab.api.create(NodePower.path(), item(spec)))
        await lab.api.delete(NodePower.path("a"))
    for spec in BAD:
        with pytest.raises(ApiError) as refusal:
            await lab.api.create(NodePower.path(), item(spec))
        assert refusal.value.status == 422
