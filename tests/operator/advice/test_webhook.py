"""The webhook against receivers on loopback."""

import asyncio
import ssl
import subprocess
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from coldaisle_cluster.process.metrics import Registry
from coldaisle_models.advice.messages import Alert, SetPoint, Withdrawal
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import moment
from coldaisle_operator.advice import webhook
from coldaisle_operator.advice.endpoint import read_endpoint
from coldaisle_operator.advice.metrics import AdviceMetrics
from tests.receiver import PATH, TOKEN, receiving, write_secret


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(webhook, "_FIRST_RETRY_SECONDS", 0.01)


def set_point(celsius, zone="hall", seconds=300):
    now = time.time()
    return SetPoint(
        zone=zone,
        issued_at=moment(now),
        supply_celsius=celsius,
        expires_at=moment(now + seconds),
        limiting_inlet="a",
    )


@asynccontextmanager
async def sending(folder):
    registry = Registry("operator")
    sender = webhook.Webhook(folder, AdviceMetrics(registry), time.time)
    sender.failures = lambda: registry.get_sample_value(
        "coldaisle_webhook_requests_total", {"kind": "SetPoint", "result": "failed"}
    )
    task = asyncio.create_task(sender.run())
    yield sender
    assert not task.done()
    task.cancel()
    await asyncio.wait([task])


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_the_body_is_versioned_json(tmp_path):
    async with receiving(tmp_path) as receiver, sending(tmp_path) as sender:
        sender.send(Withdrawal(zone="hall", issued_at=moment(0), reason="Paused"))
        await until(lambda: receiver.bodies)

    assert receiver.bodies == [
        {
            "version": 1,
            "kind": "Withdrawal",
            "zone": "hall",
            "issuedAt": "1970-01-01T00:00:00Z",
            "reason": "Paused",
        }
    ]


async def test_after_an_outage_only_the_newest_set_point_and_the_alert_arrive(tmp_path):
    async with receiving(tmp_path) as receiver, sending(tmp_path) as sender:
        receiver.refusal = lambda: web.Response(status=503)
        sender.send(set_point(30, "expired", seconds=-1))
        sender.send(set_point(20))
        sender.send(Alert(zone="hall", issued_at=moment(0), started_at=moment(0)))
        await until(sender.failures)
        sender.send(set_point(19))
        sender.send(set_point(18))
        failures = sender.failures()
        await until(lambda: sender.failures() > failures + 1)
        receiver.refusal = None
        await until(lambda: len(receiver.bodies) == 2)

    arrived = {body["kind"]: body.get("supplyCelsius") for body in receiver.bodies}
    assert arrived == {"SetPoint": 18, "Alert": None}


async def test_a_receiver_that_hangs_is_given_up_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "_TIMEOUT_SECONDS", 0.3)
    async with receiving(tmp_path) as receiver, sending(tmp_path) as sender:
        receiver.is_awake.clear()
        sender.send(set_point(20))
        await until(sender.failures)
        sender.send(set_point(19))
        receiver.is_awake.set()
        await until(lambda: any(body["supplyCelsius"] == 19 for body in receiver.bodies))


async def test_a_redirect_is_not_followed_and_the_log_shows_no_secret(tmp_path, caplog):
    (other := tmp_path / "other").mkdir()
    async with receiving(tmp_path) as receiver, receiving(other) as elsewhere:
        receiver.refusal = lambda: web.Response(status=307, headers={"Location": elsewhere.url})
        async with sending(tmp_path) as sender:
            sender.send(set_point(20))
            await until(sender.failures)

    assert elsewhere.requests == 0
    assert "HTTP 307" in caplog.text
    assert TOKEN not in caplog.text
    assert PATH not in caplog.text


async def test_a_private_authority_is_trusted_only_once_the_secret_names_it(tmp_path, caplog):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    await asyncio.to_thread(
        subprocess.run, [*command.split(), *options], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    async with receiving(tmp_path, tls) as receiver, sending(tmp_path) as sender:
        sender.send(set_point(20))
        await until(sender.failures)
        assert receiver.requests == 0
        certificate.rename(tmp_path / "ca.crt")
        await until(lambda: receiver.bodies)

    assert "Certificate" in caplog.text
    assert PATH not in caplog.text


BAD_SECRETS = {
    "no scheme": ({"url": "controller.example/hush"}, "https://HOST"),
    "a bad port": ({"url": "https://controller.example:port/hush"}, "https://HOST"),
    "a password": ({"url": "https://user:hush@controller.example"}, "without a user"),
    "plain http": ({"url": "http://controller.example/hush"}, "expose the token"),
    "an empty token": ({"token": "\n"}, "one line"),
    "two lines": ({"token": "hush\nX-Other: 1"}, "one line"),
    "a broken authority": ({"ca.crt": "hush"}, "PEM"),
}


@pytest.mark.parametrize(("files", "message"), BAD_SECRETS.values(), ids=BAD_SECRETS)
def test_a_bad_secret_is_refused_without_being_shown(tmp_path, files, message):
    write_secret(tmp_path, "https://controller.example")
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    with pytest.raises(InputError, match=message) as refusal:
        read_endpoint(tmp_path)
    assert "hush" not in str(refusal.value)
