"""What a pod asks for, counted as kube-scheduler counts it, and the GPUs that a node has."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from kubernetes.utils import parse_quantity

from coldaisle_cluster.api import Json
from coldaisle_models.placement.demand import UNREQUESTED_CORES

MAX_CORES = 1_000_000
_MAX_QUANTITY_LENGTH = 64

_WHOLE_GPUS = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu", "habana.ai/gaudi")
_MIG_PROFILE = re.compile(r"nvidia\.com/mig-([1-7])g\.")
_MIG_SLICES = 7


def parse_cores(quantity: str | float | None) -> float:
    """A Kubernetes quantity as cores. An absent one is 0, and an absurd one is capped."""
    return 0.0 if quantity is None else _parse_cores(quantity)


@lru_cache(maxsize=1024)
def _parse_cores(quantity: str | float) -> float:
    with suppress(ArithmeticError, ValueError):
        cores = parse_quantity(quantity) if len(str(quantity)) <= _MAX_QUANTITY_LENGTH else None
        if cores is not None and cores.is_finite() and cores >= 0:
            return float(min(cores, MAX_CORES))
    raise ValueError(f"{str(quantity)[:40]!r} is not a quantity")


def requested_cores(pod: Json) -> float:
    return _requested(pod, lambda amounts: parse_cores(amounts.get("cpu"))) or UNREQUESTED_CORES


def requested_resources(pod: Json) -> dict[str, float]:
    """Every resource that the pod requests, by name."""

    def total(name: str) -> float:
        return _requested(pod, lambda amounts: parse_amount(amounts.get(name, 0)))

    spec = pod["spec"]
    holders = (spec, *spec["containers"], *(spec.get("initContainers") or ()))
    names = {*(spec.get("overhead") or ()), *(name for each in holders for name in _requests(each))}
    return {name: requested_cores(pod) if name == "cpu" else total(name) for name in names}


@lru_cache(maxsize=1024)
def parse_amount(quantity: str | float) -> float:
    """A quantity that the API server has validated, in its resource's own unit."""
    return float(parse_quantity(quantity))


def requested_gpus(pod: Json) -> float:
    """A MIG instance counts as its part of a GPU."""

    def wanted(container: Json) -> float:
        resources = container.get("resources") or {}
        return _gpus(resources.get("limits") or {}) or _gpus(resources.get("requests") or {})

    return _at_once(pod.get("spec") or {}, wanted, wanted)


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


def _requested(pod: Json, amount_in: Callable[[Json], float]) -> float:
    """One resource, with sidecars, init containers, pod-level resources, resize and overhead."""
    spec, status = pod.get("spec") or {}, pod.get("status") or {}
    statuses = {
        each["name"]: each
        for key in ("containerStatuses", "initContainerStatuses")
        for each in status.get(key) or ()
    }
    infeasible = any(
        condition["type"] == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions") or ()
    )

    def wanted(holder: Json) -> float:
        return amount_in(_requests(holder))

    def resized(container: Json) -> float:
        actual = statuses.get(container.get("name")) or {}
        if not actual.get("resources"):
            return wanted(container)
        allocated = amount_in(actual.get("allocatedResources") or {})
        return max(0.0 if infeasible else wanted(container), wanted(actual), allocated)

    return (wanted(spec) or _at_once(spec, resized, wanted)) + amount_in(spec.get("overhead") or {})


def _at_once(
    spec: Json, lasting: Callable[[Json], float], passing: Callable[[Json], float]
) -> float:
    """The most that the pod's containers need at one time. Plain init containers are `passing`."""
    sidecars = init_peak = 0.0
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars += lasting(container)
        else:
            init_peak = max(init_peak, sidecars + passing(container))
    return max(init_peak, sidecars + sum(map(lasting, spec.get("containers") or ())))


def _requests(holder: Json) -> Json:
    return (holder.get("resources") or {}).get("requests") or {}
