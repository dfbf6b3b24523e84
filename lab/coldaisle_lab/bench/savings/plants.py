"""What advice and placement save in a week, as a share of the whole facility, on each plant."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.savings.advice import live
from coldaisle_lab.bench.support.row import Row, need
from coldaisle_lab.churn.rivals import Stock
from coldaisle_lab.churn.simulation import START, Simulation
from coldaisle_lab.churn.thermostat import CooledAir, Thermostat, fixed_set_point
from coldaisle_lab.churn.workload import daily_load
from coldaisle_lab.halls import PLANTS, SERVERS, Hall, load_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.policy.cooling import Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.training.zone import train_zone

STATED = dict(zip(PLANTS, Plant, strict=True))
"""What a zone with each of the lab's plants would state."""

_HALLS = ("reference", "mixed", "contained")
_WEEK_HOURS = 168


def run(shared: Path) -> Iterator[Row]:
    for name in _HALLS:
        yield from rows(load_hall(need(shared / "halls" / name)))


def rows(hall: Hall) -> Iterator[Row]:
    hall = replace(hall, servers=SERVERS["typical"])
    fixed_celsius, seconds = fixed_set_point(hall, ZonePolicy()), _WEEK_HOURS * 3600
    model = ZoneModel(train_zone(simulate_history(hall, supply_celsius=fixed_celsius)))
    unread = CooledAir(hall, Thermostat(fixed_celsius), START, scrape_seconds=math.inf)
    jobs = daily_load(hall.cpus.sum(), seconds)
    steps = Simulation(unread, Stock(hall.locations)).run(jobs, seconds)
    servers = np.array([air.power_watts.sum() for air in steps])
    for name, plant in PLANTS.items():
        cooled = replace(hall, plant=plant)
        stock = servers + cooled.cooling_watts(servers, fixed_celsius)
        week = live(cooled, model, _WEEK_HOURS, plant=STATED[name])
        saved = 1 - week.facility_watts.sum() / stock.sum()
        beside = f"mean air {week.supply_celsius.mean():.1f} °C, for {fixed_celsius:.1f}"
        yield Row(f"{hall.name}, {name}: facility energy saved", f"{saved:z.1%}", beside=beside)
