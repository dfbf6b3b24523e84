"""The API server as plain JSON, which is many times cheaper than the client's typed models."""

import json
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import orjson
import yaml
from kubernetes.aio import client, config

from coldaisle_cluster.api.clock import Clock
from coldaisle_cluster.api.timing import DEFAULT_TIMING, Timing
from coldaisle_models.support.errors import InputError

Json = dict[str, Any]
T = TypeVar("T")

OPERATOR_MANAGER = "coldaisle-operator"
"""The field manager under which the operator applies."""

_TIMEOUT = aiohttp.ClientTimeout(total=30)
_MAX_EVENT_BYTES = 16 * 2**20  # etcd holds 1.5 MiB, and JSON may need six bytes for each.
PAGE_SIZE = 500
_APPLY = "application/apply-patch+yaml; charset=utf-8"  # The client passes this on unchanged.
_NOT_PLAIN = re.compile(r"[^ -~]")
_POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class OutageError(Exception):
    """Something outside this program has failed, and may come back."""


class ApiError(OutageError):
    """The API server refused a request or, with status 0, did not answer it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def unless_absent(read: Awaitable[T]) -> T | None:
    """None if the object, or its whole kind, does not exist."""
    try:
        return await read
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


class Api:
    def __init__(self, api_client: client.ApiClient, timing: Timing) -> None:
        self._client = api_client
        self.configuration = api_client.configuration
        self.tls = api_client.rest_client.ssl_context
        self.timing = timing
        self.clock = Clock()

    async def get(self, path: str, **query: str | int) -> Json:
        return await _json(self._request("GET", path, query=query))

    async def create(self, path: str, body: Json, **query: str) -> Json:
        return await _json(self._request("POST", path, body, query=query))

    async def patch(self, path: str, body: Json, **query: str) -> Json:
        """A JSON merge patch: null removes a field, and lists are replaced whole."""
        return await _json(
            self._request("PATCH", path, body, "application/merge-patch+json", query)
        )

    async def apply(self, path: str, body: Json, manager: str) -> Json:
        """A server-side apply: fields that `manager` set before and now omits are removed."""
        query = {"fieldManager": manager, "force": "true"}
        return await _json(self._request("PATCH", path, _as_yaml(body), _APPLY, query))

    async def delete(self, path: str, **query: str | int) -> Json:
        return await _json(self._request("DELETE", path, query=query))

    async def is_allowed(self, **attributes: str) -> bool:
        """Whether RBAC grants this client a request, given its verb, resource and so on."""
        review = await self.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            {"spec": {"resourceAttributes": attributes}},
        )
        return review["status"]["allowed"]

    async def pages(self, path: str, **query: str | int) -> AsyncIterator[Json]:
        """A collection, one list object at a time."""
        query["limit"] = PAGE_SIZE
        while True:
            page = await self.get(path, **query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def each(self, path: str, **query: str | int) -> AsyncIterator[Json]:
        """A collection's objects. Only one page of them is held at a time."""
        async for page in self.pages(path, **query):
            for item in page["items"]:
                yield item

    async def items(self, path: str, **query: str | int) -> list[Json]:
        return [item async for item in self.each(path, **query)]

    async def events(
        self, path: str, resource_version: str, **query: str | int
    ) -> AsyncIterator[Json]:
        """One watch request's events."""
        options: dict[str, str | int] = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "timeoutSeconds": self.timing.watch_seconds,
        }
        silence = self.timing.silence_seconds
        timeout = aiohttp.ClientTimeout(connect=silence, sock_read=silence)
        async with self._request("GET", path, query={**options, **query}, timeout=timeout) as reply:
            while line := await reply.content.readuntil(max_size=_MAX_EVENT_BYTES):
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        body: Json | str | None = None,
        content_type: str = "application/json",
        query: Mapping[str, str | int] | None = None,
        timeout: aiohttp.ClientTimeout = _TIMEOUT,  # noqa: ASYNC109
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        _, url, headers, _, _ = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            auth_settings=["BearerToken"],
        )
        started = time.monotonic()
        try:
            sent = await self._client.rest_client.request(
                method, url, headers, body, _request_timeout=timeout
            )
            async with sent.response as reply:
                if date := parsedate_tz(reply.headers.get("Date", "")):
                    self.clock.hear(mktime_tz(date), time.monotonic() - started)
                if not reply.ok:
                    raise ApiError(reply.status, f"{method} {path}: {await _refusal(reply)}")
                yield reply
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as error:
            raise ApiError(0, f"{method} {path}: {str(error) or 'timed out'}") from error


async def _json(request: AbstractAsyncContextManager[aiohttp.ClientResponse]) -> Json:
    async with request as reply:
        return orjson.loads(await reply.read())


def _as_yaml(body: Json) -> str:
    """JSON is YAML, but for the surrogate pairs in which it escapes an emoji."""
    text = json.dumps(body, ensure_ascii=False)
    return _NOT_PLAIN.sub(lambda found: f"\\U{ord(found[0]):08x}", text)


async def _refusal(reply: aiohttp.ClientResponse) -> str:
    if reply.content_type == "application/json":
        return (await reply.json(loads=orjson.loads)).get("message", reply.reason)
    return f"{reply.status} {reply.reason}"


@asynccontextmanager
async def connect(
    kubeconfig: Path | None = None, context: str | None = None, timing: Timing = DEFAULT_TIMING
) -> AsyncIterator[Api]:
    """Follow the given file, else `KUBECONFIG`, else the pod's account, else `~/.kube/config`."""
    configuration = client.Configuration()
    file = str(kubeconfig or os.environ.get("KUBECONFIG", ""))
    with _reading_configuration(file):
        if not context and _uses_pod_account(file):
            config.load_incluster_config(configuration)
        else:
            await config.load_kube_config(file or None, context, client_configuration=configuration)
    async with client.ApiClient(configuration) as api_client:
        api_client.user_agent = "coldaisle"
        yield Api(api_client, timing)


def current_namespace(kubeconfig: Path | None = None, context: str | None = None) -> str:
    """As kubectl finds it: the context's, or the pod's."""
    file = str(kubeconfig or os.environ.get("KUBECONFIG", ""))
    with _reading_configuration(file):
        if not context and _uses_pod_account(file):
            return _POD_NAMESPACE_FILE.read_text(encoding="utf-8").strip()
        merged = config.kube_config.KubeConfigMerger(file or config.KUBE_CONFIG_DEFAULT_LOCATION)
        loader = config.kube_config.KubeConfigLoader(merged.config, active_context=context)
        return loader.current_context["context"].get("namespace") or "default"


def _uses_pod_account(kubeconfig: str) -> bool:
    return not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ


@contextmanager
def _reading_configuration(file: str) -> Iterator[None]:
    refusal = f"no cluster to talk to in {file or '~/.kube/config'}"
    try:
        yield
    except (config.ConfigException, yaml.YAMLError, OSError) as error:
        raise InputError(f"{refusal}: {error}") from None
    except (TypeError, AttributeError, UnicodeDecodeError):
        # The client takes any file for a mapping.
        raise InputError(f"{refusal}: it is empty, or not a kubeconfig") from None
