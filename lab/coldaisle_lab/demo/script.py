"""What the demo plays, wherever it runs, and what comes of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from coldaisle_lab.halls import PLANTS, Hall, generate_hall
from coldaisle_models.support.arrays import Flags, Floats

HISTORY_HOURS = 72


class Workload(NamedTuple):
    name: str
    replicas: int
    cores: float


SERVICES = (Workload("web", 80, 4), Workload("api", 80, 4), Workload("cache", 80, 4))
"""They always run, on a quarter of the hall's CPUs."""
DAYTIME = (Workload("search", 120, 4), Workload("builds", 60, 8))
"""They take another quarter, and none at night."""


def count_pods(*workloads: Workload) -> int:
    return sum(each.replicas for each in workloads)


def demo_hall() -> Hall:
    """A part of a chiller plant's power is fixed, so stopped nodes do not save that part."""
    return replace(generate_hall(), plant=PLANTS["chiller"])


class Scene(NamedTuple):
    """The hall at one moment. Arrays are by node."""

    utilization: Floats
    is_off: Flags
    is_booting: Flags

    @classmethod
    def all_on(cls, utilization: Floats) -> "Scene":
        return cls(utilization, *np.zeros((2, len(utilization)), bool))


class Audience(Protocol):
    def say(self, step: str) -> None: ...

    def show(self, scene: Scene) -> None:
        """Called many times a second while nodes are being switched."""


@dataclass(frozen=True)
class Result:
    hall: Hall
    stock_day: Floats
    stock_night: Floats
    day: Floats
    """These three are utilisations, with every node on."""
    night: Scene
    morning: Scene
    waited_pods: int
    """Those that found no room in the morning until a node had booted."""
    real_control_plane: bool
