"""A family of halls that differ in size, in servers and in where their heat goes."""

from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np
from scipy.spatial.distance import cdist

from coldaisle_lab.halls.hall import Hall
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats

_IDLE_WATTS = 160.0
_EXTRA_WATTS = 520.0
_GPU_WATTS = 340.0
_GENERATIONS = {"new": 0.8, "old": 1.25}
"""Power against that of a hall with one generation."""

_RACK_HEIGHT = 3.0
_ROW_PITCH = 3.5
"""Lengths are in rack widths."""


@dataclass(frozen=True)
class Shape:
    racks: tuple[int, ...] = (5, 5)
    """How many racks each row has."""
    slots: int = 6
    cpus: int = 64
    gpus: int = 0
    two_generations: bool = False
    heat_at_floor: bool = False
    """Exhaust comes back under the racks instead of over them."""
    reach_racks: float = 2.0
    """The distance over which a node's heat falls to 1/e."""
    row_ends: float = 0.5
    """How much more exhaust the racks at the ends of a row take in, as a share."""
    draught: float = 0.0
    """How far the air carries heat along the row, in racks."""
    node_scatter: float = 0.25
    """The deviation of the logarithm of what each node takes in and lets escape."""
    pair_scatter: float = 0.3
    """The same for each pair of nodes."""
    recirculation_kelvin: float = 5.6
    """The most that an inlet gains from exhaust at an even 50% load. Near 0 is a contained hall."""


def generate_hall(seed: int = 0, shape: Shape | None = None, zone: str = "hall") -> Hall:
    shape = shape or Shape()
    random = np.random.default_rng(seed)
    places = [
        (row, position, slot)
        for row, racks in enumerate(shape.racks)
        for position in range(1, racks + 1)
        for slot in range(1, shape.slots + 1)
    ]
    hardware: list[str | None] = [None] * len(places)
    if shape.two_generations:
        hardware = random.choice(list(_GENERATIONS), len(places)).tolist()
    size = np.array([_GENERATIONS[each] if each else 1.0 for each in hardware])
    hall = Hall(
        name=f"generated-{seed}",
        locations=tuple(
            _location(zone, *place, each, shape)
            for place, each in zip(places, hardware, strict=True)
        ),
        idle_watts=_IDLE_WATTS * size,
        extra_watts=_EXTRA_WATTS * size,
        offset_kelvin=random.uniform(0.0, 1.0, len(places)),
        heat=_heat_pattern(np.array(places, float), shape, random),
        gpu_watts=_GPU_WATTS,
    )
    gained = hall.heat @ hall.power_watts(np.full(len(places), 0.5), 0.5)
    return replace(hall, heat=hall.heat * shape.recirculation_kelvin / gained.max())


def _location(
    zone: str, row: int, position: int, slot: int, hardware: str | None, shape: Shape
) -> Location:
    rack = f"{ascii_uppercase[row]}{position:02}"
    return Location(
        node=f"{rack.lower()}-{slot:02}",
        zone=zone,
        row=ascii_uppercase[row],
        rack=rack,
        position=position,
        slot=slot,
        hardware=hardware,
        cpus=shape.cpus,
        gpus=shape.gpus or None,
    )


def _heat_pattern(places: Floats, shape: Shape, random: np.random.Generator) -> Floats:
    row, position, slot = places.T
    height = (slot - 0.5) / shape.slots
    exposure = 1 - height if shape.heat_at_floor else height
    at_end = (position == 1) | (position == np.array(shape.racks)[row.astype(int)])
    intake = (0.2 + exposure**2) * (1 + shape.row_ends * at_end)
    escape = 0.35 + exposure
    intake, escape = (intake, escape) * random.lognormal(0, shape.node_scatter, (2, len(places)))

    inlets = np.stack([row * _ROW_PITCH, position, height * _RACK_HEIGHT], axis=1)
    plumes = inlets + np.array([0.0, shape.draught, 0.0])
    kernel = np.exp(-cdist(inlets, plumes) / shape.reach_racks)
    return np.outer(intake, escape) * kernel * random.lognormal(0, shape.pair_scatter, kernel.shape)
