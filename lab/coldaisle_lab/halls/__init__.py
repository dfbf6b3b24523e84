"""Simulated halls. They hold the truth, which only a simulator or a scorer may read."""

from coldaisle_lab.halls.air import SUPPLY_CELSIUS, Air
from coldaisle_lab.halls.files import load_hall, write_telemetry, write_topology
from coldaisle_lab.halls.generate import Shape, generate_hall
from coldaisle_lab.halls.hall import Hall
from coldaisle_lab.halls.history import simulate_history, varied_set_points
from coldaisle_lab.halls.plants import PLANTS, Plant, Weather
from coldaisle_lab.halls.score import (
    Outcome,
    coolest_inlet_first,
    even_spread,
    optimum,
    outcome,
    share,
)
from coldaisle_lab.halls.servers import SERVERS, Servers

__all__ = [
    "PLANTS",
    "SERVERS",
    "SUPPLY_CELSIUS",
    "Air",
    "Hall",
    "Outcome",
    "Plant",
    "Servers",
    "Shape",
    "Weather",
    "coolest_inlet_first",
    "even_spread",
    "generate_hall",
    "load_hall",
    "optimum",
    "outcome",
    "share",
    "simulate_history",
    "varied_set_points",
    "write_telemetry",
    "write_topology",
]
