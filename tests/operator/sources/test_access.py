"""TLS, passwords and certificates against a real Prometheus, and what only proxies do beside it."""

import asyncio
import socket
import traceback

import pytest
import trustme
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from coldaisle_lab.cluster.processes.workspace import LOOPBACK, open_workspace
from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.queries.feeds import build_feeds
from coldaisle_operator.sources.queries.prometheus import Prometheus, PrometheusError
from coldaisle_operator.sources.queries.source import Source, parse_queries

PASSWORD = "open sesame"
PASSWORD_HASH = "$2b$04$5vEDmHNzMkocCx4wqnH8quZ.y1M3TadnkICnDqNWWOob7CAeW12yW"
URL = "http://127.0.0.1:9090"
EMPTY = '{"data":{"result":[]}}'


@pytest.fixture(scope="module")
def guarded(programs):
    """The URL of a Prometheus that wants everything, and the files that it takes."""
    authority = trustme.CA()
    server, client = authority.issue_cert(LOOPBACK), authority.issue_cert("coldaisle")
    files = {
        "username": "me\n",
        "password": f"{PASSWORD}\n",
        "ca.crt": authority.cert_pem.bytes().decode(),
        "tls.crt": client.cert_chain_pems[0].bytes().decode(),
        "tls.key": client.private_key_pem.bytes().decode(),
    }
    with open_workspace() as workspace:
        pair = str(workspace.write("pair", server.private_key_and_cert_chain_pem.bytes().decode()))
        tls = {
            "cert_file": pair,
            "key_file": pair,
            "client_auth_type": "RequireAndVerifyClientCert",
            "client_ca_file": str(workspace.write("ca", files["ca.crt"])),
        }
        config = {"tls_server_config": tls, "basic_auth_users": {"me": PASSWORD_HASH}}
        address = f"{LOOPBACK}:{workspace.free_port()}"
        flags = [
            f"--config.file={workspace.write('prometheus.yaml', '{}')}",
            f"--web.config.file={workspace.write('web.yaml', yaml.safe_dump(config))}",
            f"--web.listen-address={address}",
        ]
        process = workspace.start("prometheus", [programs / "prometheus", *flags])
        asyncio.run(workspace.wait_for(lambda: "is ready" in process.log(), "Prometheus"))
        yield f"https://{address}", files


def write(folder, files):
    for name, text in files.items():
        if text is not None:
            (folder / name).write_text(text)
    return folder


def answers(source):
    return Prometheus(source).instant("vector(7)")[0]["value"][1] == "7"


def test_rotated_credentials_take_effect_at_the_next_request(guarded, tmp_path):
    url, files = guarded
    stranger = trustme.CA().issue_cert("coldaisle").private_key_and_cert_chain_pem.bytes().decode()
    old = {"password": "old", "tls.crt": stranger, "tls.key": stranger}
    prometheus = Prometheus(Source(url, write(tmp_path, files | old)))
    with pytest.raises(PrometheusError):
        prometheus.instant("vector(7)")

    write(tmp_path, files)

    assert prometheus.instant("vector(7)")


def test_credentials_can_come_from_the_environment_and_the_url(guarded, tmp_path, monkeypatch):
    url, files = guarded
    for variable, name in {"CA": "ca.crt", "CERT": "tls.crt", "KEY": "tls.key"}.items():
        monkeypatch.setenv(f"COLDAISLE_PROMETHEUS_{variable}_FILE", str(tmp_path / name))
    write(tmp_path, files)
    assert answers(Source(url.replace("//", "//me:open%20sesame@")))

    monkeypatch.setenv("COLDAISLE_PROMETHEUS_USERNAME", "me")
    monkeypatch.setenv("COLDAISLE_PROMETHEUS_PASSWORD", PASSWORD)
    assert answers(Source(url))


LACKING = {
    "a wrong password": ({"password": f"{PASSWORD}!"}, "401"),
    "no CA": ({"ca.crt": None}, "certificate verify failed"),
    "no client certificate": ({"tls.crt": None, "tls.key": None}, "TLS|did not answer"),
    "half a client certificate": ({"tls.key": None}, "both"),
    "a damaged key": ({"tls.key": PASSWORD}, "TLS"),
    "a token as well": ({"token": "t"}, "not both"),
    "a broken header": ({"headers": PASSWORD}, "NAME: VALUE"),
    "two tokens": ({"username": None, "password": None, "token": f"{PASSWORD}\nb"}, "one line"),
}


@pytest.mark.parametrize(("change", "message"), LACKING.values(), ids=LACKING)
def test_a_refusal_names_the_cause_and_no_secret(guarded, tmp_path, change, message):
    url, files = guarded
    with pytest.raises(InputError, match=message) as raised:
        answers(Source(url, write(tmp_path, files | change)))
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_a_password_in_the_url_is_in_no_message():
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        source = Source(f"http://me:sesame@{LOOPBACK}:{closed.getsockname()[1]}")
        with pytest.raises(PrometheusError, match="did not answer") as raised:
            answers(source)
    assert "sesame" not in f"{raised.value} {source}"


async def ask(answer, folder, query="up", **source):
    async with RawTestServer(answer) as server:
        prometheus = Prometheus(Source(str(server.make_url("/")), folder, **source))
        return await asyncio.to_thread(prometheus.instant, query)


@pytest.mark.parametrize(("query", "method"), [("up", "GET"), ("up" + " " * 9000, "POST")])
async def test_a_token_and_tenant_headers_are_sent(tmp_path, monkeypatch, query, method):
    seen = []

    async def answer(request):
        seen.append((request.method, request.headers, {**request.query, **await request.post()}))
        return web.Response(text=EMPTY)

    write(
        tmp_path, {"token": "t0\n", "headers": "X-Key: k\n", "netrc": "default login a password b"}
    )
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    await ask(answer, tmp_path, query, headers=["X-Scope-OrgID: team"])

    ((used, headers, parameters),) = seen
    sent = [headers[name] for name in ("Authorization", "X-Key", "X-Scope-OrgID")]
    assert (used, sent) == (method, ["Bearer t0", "k", "team"])
    assert parameters == {
        "query": query,
        "partial_response": "false",
        "deny_partial_response": "1",
        "max_source_resolution": "0s",
    }


async def test_nothing_is_sent_on_after_a_redirect(tmp_path):
    reached = []

    async def elsewhere(request):
        reached.append(request)
        return web.Response(text=EMPTY)

    async with RawTestServer(elsewhere) as other:

        async def redirect(_):
            return web.Response(status=307, headers={"Location": str(other.make_url("/?key=k3y"))})

        with pytest.raises(PrometheusError, match="redirects") as raised:
            await ask(redirect, write(tmp_path, {"token": "t0ken"}))
    assert not reached
    assert "k3y" not in str(raised.value)


ANSWERS = {
    "a partial answer": (200, '{"data":{"result":[]},"warnings":["store down"]}', "store down"),
    "VictoriaMetrics' partial answer": (200, '{"isPartial":true,"data":{"result":[]}}', "partial"),
    "a login page": (200, "<html>", "not Prometheus"),
    "another API": (200, "{}", "not Prometheus"),
    "an outage": (503, "no upstream", "503: no upstream"),
    "an echo of the request": (400, "bad: Bearer t0ken", r"bad: Bearer \[redacted\]$"),
}


@pytest.mark.parametrize(("status", "text", "message"), ANSWERS.values(), ids=ANSWERS)
async def test_an_answer_that_cannot_be_trusted_is_an_error(tmp_path, status, text, message):
    async def answer(_):
        return web.Response(status=status, text=text)

    with pytest.raises(PrometheusError, match=message):
        await ask(answer, write(tmp_path, {"token": "t0ken"}))


async def test_a_token_that_is_given_as_a_header_is_not_shown_either():
    async def answer(_):
        return web.Response(status=400, text="t0ken is not for team")

    with pytest.raises(PrometheusError, match=r"400: \[redacted\] is not for team$"):
        await ask(answer, None, headers=["authorization: Bearer t0ken", "X-Scope-OrgID: team"])


def test_silence_is_an_error(monkeypatch):
    monkeypatch.setattr(
        "coldaisle_operator.sources.queries.prometheus._INSTANT_TIMEOUT_SECONDS", 0.05
    )
    with (
        socket.create_server((LOOPBACK, 0)) as silent,
        pytest.raises(PrometheusError, match="Timeout"),
    ):
        answers(Source(f"http://{LOOPBACK}:{silent.getsockname()[1]}"))


REFUSED = {
    "no scheme": ({"url": "prometheus:9090"}, "URL must look like"),
    "a bad port": ({"url": "http://prometheus:port"}, "URL must look like"),
    "a query string": ({"url": f"{URL}/?token=x"}, "URL must look like"),
    "an unknown field": ({"queries": {"inlet": "x"}}, "inlet_celsius"),
    "a zone for a node's field": ({"queries": {"power_watts/hall": "x"}}, "can have a zone"),
    "bad PromQL": ({"queries": {"power_watts": "sum("}}, "not PromQL"),
    "PromQL as a label": ({"node_label": "a) or (b"}, "--node-label"),
}


@pytest.mark.parametrize(("fields", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_source_is_refused_by_name(fields, message):
    with pytest.raises(InputError, match=message):
        build_feeds(Source(**{"url": URL} | fields))


def test_a_query_is_split_at_its_first_equals_sign():
    assert parse_queries(['power_watts=watts{a="b"}']) == {"power_watts": 'watts{a="b"}'}


@pytest.mark.parametrize("options", [["power_watts"], ["power_watts=a", "power_watts=b"]])
def test_a_malformed_or_repeated_query_is_refused(options):
    with pytest.raises(InputError, match="--query"):
        parse_queries(options)
