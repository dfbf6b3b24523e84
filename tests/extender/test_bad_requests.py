"""What is no request of kube-scheduler's is refused with its cause, and harms no other."""

import asyncio
import gzip
import io
import json
from contextlib import closing

import pytest

from coldaisle_extender.server.bodies import MAX_BODY_BYTES, MAX_VALUES
from coldaisle_extender.server.protocol import MAX_NODES
from tests.builders import pod_object

POD = pod_object("p")


async def refusal(rig, verb="filter", **request):
    reply = await rig.client.post(f"/{verb}", **request)
    assert rig.metrics.registry.get_sample_value("coldaisle_extender_bad_requests_total") == 1
    assert rig.cores() == [0, 0, 0]
    assert await rig.winner() == "a"
    return f"{reply.status} {await reply.text()}"


@pytest.mark.parametrize("verb", ["filter", "prioritize", "preempt"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(b"", "invalid JSON", id="empty"),
        pytest.param(b"{", "invalid JSON", id="cut short"),
        pytest.param(b"\xff\xfe", "invalid JSON", id="not UTF-8"),
        pytest.param(b"[" * 100_000, "invalid JSON", id="nested"),
        pytest.param([], "the body: Input should be", id="a list"),
        pytest.param({}, "Pod: Field required", id="no pod"),
        pytest.param({"Pod": {}}, "'metadata' is missing", id="an empty pod"),
        pytest.param({"Pod": pod_object("p", "NaN")}, "not a quantity", id="NaN"),
        pytest.param({"Pod": pod_object("p", "-1")}, "not a quantity", id="negative"),
        pytest.param({"Pod": pod_object("p", "1" * 9999)}, "not a quantity", id="endless digits"),
        pytest.param({"Pod": pod_object("p", "1E")}, "1,000,000 or more CPUs", id="exa"),
        pytest.param({"Pod": pod_object("p" * 9999)}, "longer name", id="an endless name"),
    ],
)
async def test_a_malformed_request(rig, verb, body, cause):
    data = body if isinstance(body, bytes) else json.dumps(body)
    text = await refusal(rig, verb, data=data)
    assert text.startswith("400 not a kube-scheduler request")
    assert cause in text


@pytest.mark.parametrize("verb", ["filter", "prioritize"])
@pytest.mark.parametrize(
    ("offer", "cause"),
    [
        pytest.param({}, "neither NodeNames nor Nodes", id="none"),
        pytest.param({"NodeNames": "a"}, "valid list", id="no list"),
        pytest.param({"NodeNames": ["a", 1]}, "NodeNames.1", id="a number"),
        pytest.param({"NodeNames": ["n" * 254]}, "at most 253", id="a long name"),
        pytest.param({"NodeNames": ["a"] * (MAX_NODES + 1)}, "at most 20000", id="too many"),
        pytest.param({"Nodes": {"items": [{}]}}, "'metadata' is missing", id="an empty Node"),
        pytest.param({"Nodes": {"items": [{"metadata": {"name": []}}]}}, "string", id="unnamed"),
    ],
)
async def test_a_malformed_offer(rig, verb, offer, cause):
    text = await refusal(rig, verb, json={"Pod": POD} | offer)
    assert text.startswith("400")
    assert cause in text


async def test_an_oversized_body_is_refused_before_it_is_sent(rig):
    reader, writer = await asyncio.open_connection(rig.client.host, rig.client.port)
    writer.write(b"POST /filter HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
    assert b"413" in await reader.readline()
    writer.close()


async def test_bodies_that_stall_are_all_refused(rig, monkeypatch):
    monkeypatch.setattr("coldaisle_extender.server.bodies._READ_SECONDS", 0.05)

    async def stall(size):
        reader, writer = await asyncio.open_connection(rig.client.host, rig.client.port)
        writer.write(b"POST /filter HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n{" % size)
        with closing(writer):
            return (await reader.readline()).split()[1]

    assert await asyncio.gather(*map(stall, (9, MAX_BODY_BYTES, MAX_BODY_BYTES))) == [b"408"] * 3


async def test_an_oversized_body_of_unstated_length(rig):
    async def chunks():
        for _ in range((MAX_BODY_BYTES >> 20) + 1):
            yield bytes(2**20)

    assert "413 the body is larger than 32 MiB" in await refusal(rig, data=chunks())


async def test_a_body_of_very_many_tiny_values(rig):
    body = io.BytesIO(b"[%s0]" % (b"[]," * MAX_VALUES))
    assert "413 the body has more than 1,000,000 values" in await refusal(rig, data=body)


async def test_a_compressed_body(rig):
    request = {"data": gzip.compress(bytes(2**20)), "headers": {"Content-Encoding": "gzip"}}
    assert "415" in await refusal(rig, **request)


async def test_a_large_request_within_the_limits_is_answered(rig):
    names = [f"{number:0>253}" for number in range(MAX_NODES)]
    body = io.BytesIO(json.dumps({"Pod": POD, "NodeNames": names}).encode())
    reply = await rig.client.post("/filter", data=body)
    assert (await reply.json())["NodeNames"] == names[:1]
