"""Calls extenders as kube-scheduler does, and times them."""

import random
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection

import orjson

from coldaisle_cluster.api import Json
from coldaisle_lab.errors import LabError


def time_cycles(
    urls: Sequence[str], pods: Sequence[Json], nodes: Sequence[str], pods_per_second: float
) -> list[list[float]]:
    """For each extender, the seconds that each pod waited for filter plus prioritize.

    They take turns pod by pod, so that all meet the same noise. Making the requests and reading
    the replies is not timed, as that would only blur the difference.
    """
    shuffle, offered = random.Random(0).shuffle, list(nodes)
    seconds: list[list[float]] = [[] for _ in urls]
    with ExitStack() as stack:
        hosts = (url.removeprefix("http://") for url in urls)
        connections = [stack.enter_context(closing(HTTPConnection(host))) for host in hosts]
        for pod in pods:
            due = time.perf_counter() + 1 / pods_per_second
            # The scheduler's workers find the feasible nodes in no fixed order.
            shuffle(offered)
            for connection, times in zip(connections, seconds, strict=True):
                filtered, filter_seconds = _call(connection, "filter", pod, offered)
                passed = orjson.loads(filtered)["NodeNames"]
                times.append(filter_seconds + _call(connection, "prioritize", pod, passed)[1])
            time.sleep(max(due - time.perf_counter(), 0))
    return seconds


def _call(
    connection: HTTPConnection, verb: str, pod: Json, nodes: Sequence[str]
) -> tuple[bytes, float]:
    body = orjson.dumps({"Pod": pod, "Nodes": None, "NodeNames": nodes})
    started = time.perf_counter()
    connection.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    content = reply.read()
    seconds = time.perf_counter() - started
    if reply.status != HTTPStatus.OK:
        raise LabError(f"{verb} answered {reply.status}: {content[:200]!r}")
    return content, seconds
