"""Calls extenders as kube-scheduler does, and times them."""

import random
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection

import orjson

from coldaisle_cluster.api.client import Json
from coldaisle_lab.errors import LabError

_PAUSE_SECONDS = 0.01
"""Stands for the scheduler's own work between two pods. It also keeps what one extender does
after its reply out of the other's time."""


def time_cycles(
    urls: Sequence[str], pods: Sequence[Json], nodes: Sequence[str]
) -> list[list[float]]:
    """For each extender, the seconds that each pod waited for filter.

    They take turns pod by pod, so that all meet the same noise. Making the requests and reading
    the replies is not timed, as that would only blur the difference.
    """
    shuffle, offered = random.Random(0).shuffle, list(nodes)
    seconds: list[list[float]] = [[] for _ in urls]
    with ExitStack() as stack:
        hosts = (url.removeprefix("http://") for url in urls)
        connections = [stack.enter_context(closing(HTTPConnection(host))) for host in hosts]
        for pod in pods:
            # The scheduler's workers find the feasible nodes in no fixed order.
            shuffle(offered)
            for connection, times in zip(connections, seconds, strict=True):
                time.sleep(_PAUSE_SECONDS)
                times.append(_filter(connection, pod, offered))
    return seconds


def _filter(connection: HTTPConnection, pod: Json, nodes: Sequence[str]) -> float:
    body = orjson.dumps({"Pod": pod, "Nodes": None, "NodeNames": nodes})
    started = time.perf_counter()
    connection.request("POST", "/filter", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    content = reply.read()
    seconds = time.perf_counter() - started
    if reply.status != HTTPStatus.OK:
        raise LabError(f"filter answered {reply.status}: {content[:200]!r}")
    return seconds
