"""The simulation of switched nodes, on a load that can be worked out by hand."""

import numpy as np
import pytest

from coldaisle_lab.halls import Shape, generate_hall
from coldaisle_lab.week.product import Coldaisle
from coldaisle_lab.week.rivals import Autoscaled, Scheduler
from coldaisle_lab.week.score import clairvoyant_kilowatt_hours, live
from coldaisle_lab.week.workload import Sort, WeekPod

HALL = generate_hall(0, Shape(racks=(2,), slots=4))
HOUR = 3600.0


def pods(count, start, sort):
    return [
        WeekPod(f"{sort}{n}", start, np.inf, 24.0, np.zeros(1), 1.0, sort, f"{sort}{n}")
        for n in range(count)
    ]


def hour(controller, load):
    return live(HALL, load, controller, HOUR, 2 * HOUR)


@pytest.mark.parametrize(
    ("controller", "nodes_on"),
    [(Autoscaled(packs=True), 2), (Coldaisle(HALL.locations, None), 3)],
    ids=["no reserve", "a reserve of one"],
)
def test_only_the_needed_nodes_draw_more_than_standby(controller, nodes_on):
    load = pods(4, 0.0, Sort.REPLICA)
    stock, week = hour(Scheduler(packs=False), load), hour(controller, load)
    share = (nodes_on * 160 + (8 - nodes_on) * 0.03 * 680) / (8 * 160)
    assert week.kilowatt_hours / stock.kilowatt_hours == pytest.approx(share)
    assert clairvoyant_kilowatt_hours(HALL, stock) <= week.kilowatt_hours * (1 + 1e-9)


def test_a_burst_beyond_the_reserve_waits_for_a_boot_and_then_runs():
    load = pods(4, 0.0, Sort.REPLICA) + pods(8, 1.5 * HOUR, Sort.JOB)
    week = hour(Coldaisle(HALL.locations, None), load)
    assert week.waiting_share == 6 / 8
    assert week.requested_cores[[34, 37]].tolist() == [6 * 24, 12 * 24]
