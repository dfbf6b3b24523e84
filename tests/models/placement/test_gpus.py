"""Use beside requests, and GPUs, in placement."""

import pytest

from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.pods import read_pods
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import GENERIC_GPU_WATTS, ZonePhysics
from coldaisle_models.placement.batch import place_in_order
from coldaisle_models.placement.judge import Limit, judge
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.ledger import Change
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.errors import InputError
from coldaisle_models.training.zone import train_zone
from tests.builders import IDLE_WATTS, NOW, locations, model

ONE_GPU = Demand(requested_cores=1, requested_gpus=1, busy_gpus=1)


def zone(shares=1.0, cpu=0.0, gpu=0.0, watts=None, **on_a):
    """Only a has GPUs, and 400 W on it heat b by 2 K."""
    a, b = locations("ab")
    places = a.model_copy(update={"gpus": 2, "shares_per_gpu": shares}), b
    reading = Reading(NOW, 20.0, power_watts=watts, cpu_utilization=cpu, gpu_utilization=gpu)
    nodes = [NodeSnapshot(reading, **on_a), NodeSnapshot(Reading(NOW, 20.0, cpu_utilization=0.0))]
    return estimate(
        ZonePhysics(places, model(places, heats={("a", "b"): 2})), ZonePolicy(), nodes, NOW
    )


@pytest.mark.parametrize(
    ("requested", "measured", "pod", "over"),
    [
        pytest.param(8, 0.1, Demand(2, 0.1), True, id="requests, however little is used"),
        pytest.param(1, 0.7, Demand(1, 3), True, id="use, however little is requested"),
        pytest.param(4, 0.8, Demand(4, 0.5), False, id="never use plus requests"),
    ],
)
def test_the_ceiling_holds_requests_and_use_each(requested, measured, pod, over):
    state = zone(cpu=measured, demand=Demand.requesting(requested))
    assert bool(judge(state, pod).broken[0] & Limit.CEILING) == over


@pytest.mark.parametrize(("busy_cores", "node"), [(2.0, "a"), (0.2, "b")])
def test_a_pod_that_would_idle_leaves_the_last_room_on_a_good_node_to_busier_ones(busy_cores, node):
    places = locations("ab")
    nodes = [
        NodeSnapshot(Reading(NOW, 20.0, cpu_utilization=cores / 10), Demand.requesting(cores))
        for cores in (7, 3)
    ]
    physics = ZonePhysics(places, model(places, busy_watts={"a": 300}))
    fleet = Fleet.of([estimate(physics, ZonePolicy(), nodes, NOW)])
    assert next(place_in_order(fleet, [Demand(2, busy_cores)])).node == node


def test_a_share_of_a_gpu_draws_its_share_of_the_generic_watts():
    assert zone().added_watts(ONE_GPU).tolist() == [GENERIC_GPU_WATTS, 0]
    assert zone(shares=4).added_watts(ONE_GPU)[0] == GENERIC_GPU_WATTS / 4


@pytest.mark.parametrize("gpu", [0.0, None])
def test_pending_gpu_load_heats_inlets_before_readings_show_it(gpu):
    pending = zone(gpu=gpu, watts=IDLE_WATTS, demand=ONE_GPU, changes=[Change(ONE_GPU)])
    rise = pending.inlet_celsius[1] - zone().inlet_celsius[1]
    assert rise == pytest.approx(2 * GENERIC_GPU_WATTS / 400)
    assert pending.inlet_celsius == pytest.approx(zone().with_pod(0, ONE_GPU).inlet_celsius)


@pytest.mark.parametrize("gpu", [0.5, None])
def test_gpu_load_that_the_meter_shows_is_not_counted_twice(gpu):
    assert zone(gpu=gpu, watts=500.0, demand=ONE_GPU).power_watts[0] == pytest.approx(500)


def test_a_pod_goes_only_where_its_gpus_are_free():
    placed = place_in_order(Fleet.of([zone(demand=ONE_GPU)]), [ONE_GPU, ONE_GPU])
    assert [each.node for each in placed] == ["a", None]


def test_the_watts_of_a_gpu_are_learned_and_lent_to_a_new_node():
    hall = generate_hall(shape=Shape(racks=(2,), slots=2, gpus=4))
    trained = ZoneModel(train_zone(simulate_history(hall, hours=12, step_seconds=120)))
    new = hall.locations[0].model_copy(update={"node": "new", "hardware": "other", "gpus": 8})
    watts = ZonePhysics((*hall.locations, new), trained).gpu_span_watts / [4, 4, 4, 4, 8]
    assert watts == pytest.approx(hall.gpu_watts, rel=0.05)


def test_the_pods_file_may_have_gpus(tmp_path):
    file = tmp_path / "pods.csv"
    file.write_text("pod,cpu,gpu\na,1,0.5\nb,1,\nc,1,<none>\n")
    assert [pod.demand.busy_gpus for pod in read_pods(file)[0]] == [0.5, 0, 0]
    file.write_text("pod,cpu,gpu\na,1,-1\n")
    with pytest.raises(InputError, match="not a number of GPUs"):
        read_pods(file)
