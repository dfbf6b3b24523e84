"""What a pod asks for, counted as kube-scheduler counts it, and the GPUs that a node has."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from kubernetes.utils import parse_quantity

from coldaisle_cluster.api.client import Json
from coldaisle_models.state.demand import UNREQUESTED_CORES

Amounts = dict[str, float]
"""By resource."""

MAX_CORES = 1_000_000
_MAX_AMOUNT = 2**63
_MAX_QUANTITY_LENGTH = 64

_WHOLE_GPUS = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu", "habana.ai/gaudi")
_MIG_PROFILE = re.compile(r"nvidia\.com/mig-([1-7])g\.")
_MIG_SLICES = 7


def parse_cores(quantity: str | float | None) -> float:
    """A Kubernetes quantity as cores. An absent one is 0, and an absurd one is capped."""
    return 0.0 if quantity is None else min(parse_amount(quantity), MAX_CORES)


@lru_cache(maxsize=1024)
def parse_amount(quantity: str | float) -> float:
    """A Kubernetes quantity in its resource's own unit."""
    with suppress(ArithmeticError, ValueError):
        amount = parse_quantity(quantity) if len(str(quantity)) <= _MAX_QUANTITY_LENGTH else None
        if amount is not None and amount.is_finite() and amount >= 0:
            return float(min(amount, _MAX_AMOUNT))
    raise ValueError(f"{str(quantity)[:40]!r} is not a quantity")


def requested_cores(pod: Json) -> float:
    return requested_resources(pod).get("cpu") or UNREQUESTED_CORES


def requested_resources(pod: Json) -> Amounts:
    """The pod's requests.

    By name, with sidecars, init containers, pod-level resources, resizing and overhead.
    """
    spec, status = pod.get("spec") or {}, pod.get("status") or {}
    statuses = {
        each["name"]: each
        for key in ("containerStatuses", "initContainerStatuses")
        for each in status.get(key) or ()
    }

    def resized(container: Json) -> Amounts:
        actual = statuses.get(container.get("name")) or {}
        if not actual.get("resources"):
            return _requests(container)
        granted = _larger(_requests(actual), _amounts(actual.get("allocatedResources")))
        return granted if _cannot_resize(status) else _larger(granted, _requests(container))

    of_pod = {name: amount for name, amount in _requests(spec).items() if amount}
    total = _sum(_at_once(spec, resized, _requests) | of_pod, _amounts(spec.get("overhead")))
    if total.get("cpu", 0) > MAX_CORES:
        total["cpu"] = MAX_CORES
    return total


def requested_gpus(pod: Json) -> float:
    """The GPUs that the pod holds. A MIG instance counts as its part of a GPU."""

    def wanted(container: Json) -> Amounts:
        resources = container.get("resources") or {}
        gpus = _gpus(resources.get("limits") or {}) or _gpus(resources.get("requests") or {})
        return {"gpus": gpus}

    return _at_once(pod.get("spec") or {}, wanted, wanted).get("gpus", 0.0)


def node_gpus(node: Json) -> tuple[float, float]:
    """Its physical GPUs, and how many of those that pods request make one.

    A node that shares its GPUs advertises each share as a GPU. Only the labels of NVIDIA's
    feature discovery tell the difference.
    """
    labels = node["metadata"].get("labels") or {}

    def count(label: str) -> int:
        value = labels.get(f"nvidia.com/gpu.{label}", "")
        return int(value) if value.isdecimal() else 0

    shares = float(count("replicas") or 1)
    if labels.get("nvidia.com/mig.strategy") == "single" and count("slices.gi"):
        shares *= _MIG_SLICES / count("slices.gi")
    return _gpus((node.get("status") or {}).get("capacity") or {}) / shares, shares


def _gpus(quantities: Json) -> float:
    gpus = 0.0
    for resource, quantity in quantities.items():
        if resource in _WHOLE_GPUS:
            gpus += parse_cores(quantity)
        elif profile := _MIG_PROFILE.match(resource):
            gpus += parse_cores(quantity) * int(profile[1]) / _MIG_SLICES
    return gpus


def _cannot_resize(status: Json) -> bool:
    return any(
        condition["type"] == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions") or ()
    )


def _at_once(
    spec: Json, lasting: Callable[[Json], Amounts], passing: Callable[[Json], Amounts]
) -> Amounts:
    """The most that the pod's containers need at one time. Plain init containers are `passing`."""
    running: Amounts = {}
    init_peak: Amounts = {}
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running = _sum(running, lasting(container))
        else:
            init_peak = _larger(init_peak, _sum(running, passing(container)))
    for container in spec.get("containers") or ():
        running = _sum(running, lasting(container))
    return _larger(running, init_peak)


def _sum(first: Amounts, second: Amounts) -> Amounts:
    return first | {name: first.get(name, 0.0) + amount for name, amount in second.items()}


def _larger(first: Amounts, second: Amounts) -> Amounts:
    return first | {name: max(first.get(name, 0.0), amount) for name, amount in second.items()}


def _requests(holder: Json) -> Amounts:
    return _amounts((holder.get("resources") or {}).get("requests"))


def _amounts(quantities: Json | None) -> Amounts:
    return {name: parse_amount(each) for name, each in (quantities or {}).items()}
