"""The demo's result, scored on the hall's truth. This is what `--json` prints."""

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_lab.demo.story import POD_CORES, Result
from coldaisle_lab.halls import Hall, optimum, outcome, share
from coldaisle_models.support.arrays import Floats

_FORMAT_VERSION = 1


def summarize(result: Result) -> Json:
    hall = result.hall
    load = sum(POD_CORES) / float(hall.cpus.sum())
    # Inlets are compared under one supply: the warmest that the stock placement allows.
    supply = outcome(hall, result.stock).supply_celsius
    placements = {
        "stock": result.stock,
        "coldaisle": result.coldaisle,
        "optimum": optimum(hall, load),
    }
    return {
        "format_version": _FORMAT_VERSION,
        "simulated": True,
        "real_control_plane": result.real_control_plane,
        "pods": len(POD_CORES),
        "load": load,
        "inlets_at_supply_celsius": round(supply, 2),
        "placements": {name: _score(hall, each, supply) for name, each in placements.items()},
    }


def _score(hall: Hall, utilization: Floats, supply_celsius: float) -> Json:
    settled = outcome(hall, utilization)
    inlets = np.round(supply_celsius + hall.rise_kelvin(utilization), 2).tolist()
    return {
        "hottest_inlet_celsius": max(inlets),
        "supply_celsius": round(settled.supply_celsius, 2),
        "server_watts": round(settled.server_watts),
        "cooling_watts": round(settled.cooling_watts),
        "facility_watts": round(settled.facility_watts),
        "share_of_optimum": round(share(hall, utilization), 3),
        "nodes": [
            {
                "node": location.node,
                "row": location.row,
                "rack": location.rack,
                "slot": location.slot,
                "cpu_utilization": round(busy, 4),
                "inlet_celsius": inlet,
            }
            for location, busy, inlet in zip(
                hall.locations, utilization.tolist(), inlets, strict=True
            )
        ],
    }
