"""Whether the ranges that `assess` gives without a cooling meter hold the true savings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.savings.plants import STATED
from coldaisle_lab.bench.savings.set_point import energyplus_cases, lab_cases, untuned_cases
from coldaisle_lab.bench.support.row import Row, UnavailableError, need
from coldaisle_lab.churn.simulation import STEP_SECONDS
from coldaisle_lab.churn.workload import DAY_SECONDS, planetlab_usage
from coldaisle_lab.facility import energyplus
from coldaisle_lab.facility.site import Measured, Site, as_history
from coldaisle_lab.halls import PLANTS, SERVERS, Hall, Shape, generate_hall, simulate_history
from coldaisle_lab.halls.air import SUPPLY_CELSIUS
from coldaisle_lab.halls.files import as_rows
from coldaisle_lab.week.cluster import Cluster, Controller
from coldaisle_lab.week.product import SWITCHING, Coldaisle
from coldaisle_lab.week.rivals import Scheduler
from coldaisle_lab.week.workload import WeekPod, alibaba_weeks
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.findings import ZoneAssessment
from coldaisle_models.assessment.savings.facility import HOURS_PER_YEAR
from coldaisle_models.assessment.savings.findings import Saved
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.policy.cooling import Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.zone import train_zone

_DAYS = 3
_UNTUNED_SEED, _WEEK_SEED = 8100, 8200
_SHAPES = {
    "one generation": Shape(racks=(4,)),
    "two generations": Shape(racks=(5,), two_generations=True),
}
_STEPS_PER_READING = 5


def run(shared: Path) -> Iterator[Row]:
    for case in [*lab_cases(), *untuned_cases(_UNTUNED_SEED)]:
        yield from air_rows(*case)
    for seed, (name, shape) in enumerate(_SHAPES.items(), _WEEK_SEED):
        yield from scheduling_rows(shared, name, shape, seed)
    if not energyplus.FOLDER.is_dir():
        raise UnavailableError("EnergyPlus is missing: run `make energyplus`")
    for case in energyplus_cases():
        yield from air_rows(*case)


def air_rows(name: str, site: Site, stated: Plant) -> Iterator[Row]:
    """The set point never moves while it is recorded, and is then raised by the headroom."""
    recorded: list[tuple[float, Measured]] = []

    def control(now: float, measured: Measured) -> float:
        recorded.append((now, {f: each for f, each in measured.items() if f != "cooling_watts"}))
        return SUPPLY_CELSIUS

    today = site.run(_DAYS, SUPPLY_CELSIUS, control).total_watts.mean()
    history = as_history(site.locations, recorded)
    for plant in (None, stated):
        energy = _assessed(history, plant).yearly_energy
        assert energy
        assert energy.with_headroom
        kelvin = round(energy.with_headroom.supply_celsius - energy.today.supply_celsius, 1)
        then = site.held_at(_DAYS, SUPPLY_CELSIUS + kelvin).total_watts.mean()
        measure = f"{name}, {'stated' if plant else 'unknown'}: air {kelvin:+} K"
        yield _row(measure, energy.with_headroom, today, then)


def scheduling_rows(shared: Path, name: str, shape: Shape, seed: int) -> Iterator[Row]:
    """`assess` sees the pods under the stock scheduler, and Coldaisle then runs the same pods."""
    hall = replace(generate_hall(seed, shape), servers=SERVERS["typical"])
    usage = planetlab_usage(need(shared / "data" / "planetlab"))
    trace, seconds = need(shared / "data" / "alibaba-openb"), (_DAYS + 1) * DAY_SECONDS
    pods = alibaba_weeks(trace, usage, hall.cpus.sum(), seconds, seed)
    model = ZoneModel(train_zone(simulate_history(hall, seed=seed, step_seconds=300)))
    placing = SWITCHING.model_copy(update={"consolidate": False, "power": None})
    stock, history = _lived(hall, pods, Scheduler(packs=False))
    servers = {
        lever: _lived(hall, pods, Coldaisle(hall.locations, model, policy))[0]
        for lever, policy in (("power-off", SWITCHING), ("efficient-nodes", placing))
    }
    by_use = replace(history, columns={f: v for f, v in history.columns.items() if "req" not in f})
    cases: list[tuple[str, History, str | None]] = [
        ("unknown", history, None),
        ("by use", by_use, None),
        *(("stated", history, plant) for plant in PLANTS),
    ]
    for case, seen, stated in cases:
        zone = _assessed(seen, STATED[stated] if stated else None)
        found: dict[str, Saved] = {each.name: each for each in zone.levers}
        for plant in [stated] if stated else PLANTS:
            cooled = replace(hall, plant=PLANTS[plant])
            for lever, watts in servers.items():
                today, then = (
                    float((each + cooled.cooling_watts(each, SUPPLY_CELSIUS)).mean())
                    for each in (stock, watts)
                )
                measure = f"{name}, {plant}, {case}: {lever}"
                yield _row(measure, found[lever], today, then)


def _lived(hall: Hall, pods: Sequence[WeekPod], controller: Controller) -> tuple[Floats, History]:
    """The servers' true watts and their readings, after a first day to settle in."""
    cluster, watts, recorded = Cluster(hall, controller), [], []
    for step, air in enumerate(cluster.run(pods, (_DAYS + 1) * DAY_SECONDS)):
        if cluster.seconds > DAY_SECONDS:
            watts.append(air.power_watts.sum())
            if step % _STEPS_PER_READING == 0:
                cpu, memory = (cluster.requested / cluster.capacity).clip(0, 1).T
                requests = {"cpu_requested": cpu, "memory_requested": memory}
                recorded.append((cluster.now, cluster.measure() | requests))
    history = as_history(hall.locations, recorded)
    return np.array(watts), replace(history, step_seconds=_STEPS_PER_READING * STEP_SECONDS)


def _assessed(history: History, plant: Plant | None) -> ZoneAssessment:
    return assess_zone(as_rows(history), history.locations, ZonePolicy(), Assumptions(plant=plant))


def _row(measure: str, found: Saved, today: float, then: float) -> Row:
    """Both the range of kWh and that of the share must hold the truth, which is in watts."""
    today_kwh, share = today * HOURS_PER_YEAR / 1000, 1 - then / today
    ranges = found.saved_share_range, np.divide(found.saved_kwh_range, today_kwh)
    holds = all(low <= share <= high for low, high in ranges)
    shares, kwh = (f"{low:z.2%} to {high:z.2%}" for low, high in ranges)
    return Row(measure, f"{share:z.2%}", shares, holds, f"its kWh are {kwh} of the true total")
