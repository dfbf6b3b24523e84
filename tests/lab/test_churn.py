from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from coldaisle_lab.bench.placement.churn import best_day
from coldaisle_lab.churn.product import Coldaisle
from coldaisle_lab.churn.rivals import BinPacking, CoolestFirst, Stock
from coldaisle_lab.churn.simulation import Simulation
from coldaisle_lab.churn.workload import DAY_SECONDS, Job, alibaba_day, planetlab_usage
from coldaisle_lab.halls import Air, Shape, generate_hall, optimum, outcome
from coldaisle_models.policy.zone import ZonePolicy

HALL = generate_hall(shape=Shape(racks=(1,), slots=4, cpus=10))
DATA = Path(__file__).parents[3] / "shared" / "data"


def job(name, arrives_at=0.0, leaves_at=3600.0, cores=2.0, busy=1.0):
    return Job(str(name), arrives_at, leaves_at, cores, np.array([busy]))


def busy_cores(simulation, jobs, seconds):
    return [air.utilization.sum() * 10 for air in simulation.run(jobs, seconds)]


def test_a_job_is_busy_for_the_seconds_that_it_runs_and_the_share_that_it_uses():
    simulation = Simulation(Air(HALL), Stock(HALL.locations))
    jobs = [job("a", arrives_at=30, leaves_at=135, cores=8, busy=0.5)]
    assert busy_cores(simulation, jobs, 240) == pytest.approx([2, 4, 1, 0])


def test_a_job_waits_for_room():
    simulation = Simulation(Air(HALL), Stock(HALL.locations))
    jobs = [*(job(n, leaves_at=90, cores=10) for n in range(4)), job("late", 1, cores=6)]
    assert busy_cores(simulation, jobs, 180) == pytest.approx([40, 20, 6])


PODS_PER_NODE = {Stock: [1, 1, 1, 1], BinPacking: [0, 0, 0, 4]}


@pytest.mark.parametrize(("rule", "expected"), PODS_PER_NODE.items())
def test_stock_spreads_and_bin_packing_packs(rule, expected):
    simulation = Simulation(Air(HALL), rule(HALL.locations))
    busy_cores(simulation, map(job, range(4)), 60)
    assert sorted(np.bincount(list(simulation.running.values()), minlength=4)) == expected


@pytest.mark.parametrize("placer", [CoolestFirst, lambda places: Coldaisle(places, None)])
def test_readings_reach_the_placer(placer):
    hall = replace(HALL, offset_kelvin=np.array([4.0, 4, 0, 4]), heat=0 * HALL.heat)
    simulation = Simulation(Air(hall), placer(hall.locations))
    busy_cores(simulation, [job("a")], 60)
    assert list(simulation.running.values()) == [2]


def test_coldaisle_follows_an_eviction_in_its_ledger_and_places_the_job_again():
    placer, evicted = Coldaisle(HALL.locations, None), job("a")
    simulation = Simulation(Air(HALL), placer)
    steps = simulation.run([evicted], 120)
    next(steps)

    simulation.evict(evicted)
    assert placer.store.fleet().zones[0].requested.sum() == 0
    next(steps)
    assert placer.store.fleet().zones[0].requested.sum() == pytest.approx(0.2)


def test_a_job_that_strict_mode_refuses_waits_until_it_is_over():
    placer = Coldaisle(HALL.locations, None, ZonePolicy(strict=True, redline_celsius=10))
    simulation = Simulation(Air(HALL), placer)
    steps = simulation.run([job("a", leaves_at=150)], 180)
    assert [(len(simulation.waiting), len(simulation.running)) for _ in steps] == [
        (1, 0),
        (1, 0),
        (0, 0),
    ]


def test_an_hour_at_the_optimum_costs_its_facility_power():
    watts = outcome(HALL, optimum(HALL, 0.5)).facility_watts
    assert best_day(HALL, np.full(60, 0.5)).kilowatt_hours == pytest.approx(watts / 1000)


@pytest.mark.skipif(not DATA.is_dir(), reason="the traces are not beside the checkout")
def test_the_traces_make_a_day_with_the_load_that_was_asked_for():
    usage = planetlab_usage(DATA / "planetlab", mean=0.6)
    jobs = alibaba_day(DATA / "alibaba-openb", usage, mean_cores=1000)

    core_seconds = sum(
        each.requested_cores * (min(each.leaves_at, DAY_SECONDS) - each.arrives_at) for each in jobs
    )
    assert usage.mean() == pytest.approx(0.6)
    assert core_seconds / DAY_SECONDS == pytest.approx(1000, rel=0.04)
