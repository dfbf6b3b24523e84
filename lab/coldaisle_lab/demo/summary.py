"""The demo's result, scored on the hall's truth. This is what `--json` prints."""

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_lab.demo.script import DAYTIME, SERVICES, Result, Scene, count_pods
from coldaisle_lab.halls import SUPPLY_CELSIUS, Hall, optimum, outcome, share
from coldaisle_lab.halls.switched import switched_load
from coldaisle_models.support.arrays import Floats

_FORMAT_VERSION = 1


def summarize(result: Result) -> Json:
    hall = result.hall
    load = _load(hall, result.day)
    # Inlets are compared under one supply: the warmest that the stock placement allows.
    supply = outcome(hall, result.stock_day).supply_celsius
    placements = {
        "stock": result.stock_day,
        "coldaisle": result.day,
        "optimum": optimum(hall, load),
    }
    return {
        "format_version": _FORMAT_VERSION,
        "simulated": True,
        "real_control_plane": result.real_control_plane,
        "pods": count_pods(*SERVICES, *DAYTIME),
        "load": load,
        "inlets_at_supply_celsius": round(supply, 2),
        "placements": {name: _score(hall, each, supply) for name, each in placements.items()},
        "switching": {
            "supply_celsius": SUPPLY_CELSIUS,
            "night": _compare(hall, result.stock_night, result.night),
            "morning": _compare(hall, result.stock_day, result.morning),
            "waited_pods": result.waited_pods,
        },
    }


def describe(hall: Hall, scene: Scene) -> Json:
    """The hall's power, and the inlets once its air has settled. Only those of nodes that are on
    count, as no air goes through the others."""
    load = switched_load(hall, *scene)
    watts, inlets = hall.settled(hall.power_watts(load), SUPPLY_CELSIUS)
    cooling_watts = float(hall.cooling_watts(watts.sum(), SUPPLY_CELSIUS))
    states = np.select([scene.is_off, scene.is_booting], ["off", "switching"], "on").tolist()
    nodes = _nodes(hall, scene.utilization, inlets)
    return {
        "nodes_on": int((~scene.is_off).sum()),
        "hottest_inlet_celsius": round(float(inlets[~scene.is_off].max()), 2),
        "server_watts": round(watts.sum()),
        "cooling_watts": round(cooling_watts),
        "facility_watts": round(watts.sum() + cooling_watts),
        "nodes": [node | {"state": state} for node, state in zip(nodes, states, strict=True)],
    }


def _compare(hall: Hall, stock_utilization: Floats, scene: Scene) -> Json:
    stock, ours = describe(hall, Scene.all_on(stock_utilization)), describe(hall, scene)
    return {
        "load": _load(hall, scene.utilization),
        "saved_share": round(1 - ours["facility_watts"] / stock["facility_watts"], 3),
        "stock": stock,
        "coldaisle": ours,
    }


def _load(hall: Hall, utilization: Floats) -> float:
    return round(float(np.average(utilization, weights=hall.cpus)), 4)


def _score(hall: Hall, utilization: Floats, supply_celsius: float) -> Json:
    """With every node on, and on the papers' cooling curve."""
    settled, inlets = outcome(hall, utilization), supply_celsius + hall.rise_kelvin(utilization)
    return {
        "hottest_inlet_celsius": round(float(inlets.max()), 2),
        "supply_celsius": round(settled.supply_celsius, 2),
        "server_watts": round(settled.server_watts),
        "cooling_watts": round(settled.cooling_watts),
        "facility_watts": round(settled.facility_watts),
        "share_of_optimum": round(share(hall, utilization), 3),
        "nodes": _nodes(hall, utilization, inlets),
    }


def _nodes(hall: Hall, utilization: Floats, inlet_celsius: Floats) -> list[Json]:
    rows = zip(hall.locations, utilization.tolist(), inlet_celsius.tolist(), strict=True)
    return [
        {
            "node": location.node,
            "row": location.row,
            "rack": location.rack,
            "slot": location.slot,
            "cpu_utilization": round(busy, 4),
            "inlet_celsius": round(inlet, 2),
        }
        for location, busy, inlet in rows
    ]
