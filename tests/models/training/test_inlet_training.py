from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Air, Shape, generate_hall, share, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.topology import Location
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.errors import InputError, TooLittleDataError
from coldaisle_models.support.series import lagged
from coldaisle_models.training.graphs import ExportError, GraphBuilder, check_export
from coldaisle_models.training.inlet.score import cools_the_room
from coldaisle_models.training.inlet.train import fit_inlet, train_inlet
from coldaisle_models.training.zone import is_worse, train_zone
from tests.models.training.changing_halls import train

SMALL = Shape(racks=(3,), slots=4)
HALL = generate_hall(5, SMALL)
HISTORY = simulate_history(HALL, 24)
DAY = 86_400


def edited(history=HISTORY, **columns):
    merged = {**history.columns, **columns}
    return replace(history, columns={k: v for k, v in merged.items() if v is not None})


def fit(history, method="physical"):
    return fit_inlet(history, history.columns["power_watts"], method).load()


def heat_of(model):
    usual = model.typical_watts
    more = model.rise_kelvin(usual + 100 * np.eye(len(usual)))
    return (more - model.rise_kelvin(usual[None])).T / 100


def heat_error(model, hall=HALL):
    return np.linalg.norm(heat_of(model) - hall.heat) / np.linalg.norm(hall.heat)


def placed_share(hall, model):
    fleet = settled_fleet([model], Air(hall).readings(0), ZonePolicy())
    pods = Counter(placement.node for placement in place_in_order(fleet, [Demand(2, 2)] * 960))
    return share(hall, np.array([2 * pods[node] for node in hall.nodes]) / hall.cpus)


def with_holes(history):
    random = np.random.default_rng(0)
    holed = {
        field: np.where(random.random(values.shape) < 0.2, np.nan, values)
        for field, values in history.columns.items()
    }
    return edited(history, **holed).during(np.arange(len(history.times)) % 400 > 60)


def with_an_open_door(history):
    inlets = history.columns["inlet_celsius"].copy()
    inlets[600:660] += 8
    return edited(history, inlet_celsius=inlets)


def with_drifting_sensors(history):
    inlets = history.columns["inlet_celsius"]
    drift = np.random.default_rng(0).normal(0, 0.02, inlets.shape).cumsum(axis=0)
    return edited(history, inlet_celsius=inlets + drift)


def without_topology(history):
    return replace(history, locations=tuple(Location(node=f"n{n * 5 % 12}") for n in range(12)))


def with_cooling_that_answers_load(history):
    colder = 12 * history.columns["cpu_utilization"].mean(axis=1, keepdims=True)
    return edited(
        history,
        inlet_celsius=history.columns["inlet_celsius"] - colder,
        supply_celsius=history.columns["supply_celsius"] - colder,
    )


def with_supply_air_that_arrives_late(history):
    swing = np.sin(history.times / 500)[:, None]
    return edited(
        history,
        inlet_celsius=history.columns["inlet_celsius"] + lagged(history.times, swing, 300),
        supply_celsius=history.columns["supply_celsius"] + swing,
    )


@pytest.mark.parametrize(
    "spoil",
    [
        edited,
        with_holes,
        with_an_open_door,
        with_drifting_sensors,
        without_topology,
        with_cooling_that_answers_load,
        with_supply_air_that_arrives_late,
    ],
)
def test_heat_is_recovered(spoil):
    model = fit(spoil(HISTORY))
    assert heat_error(model) < 0.25
    assert heat_of(model).min() >= 0


@pytest.mark.parametrize(
    ("shape", "hours", "together", "least"),
    [
        pytest.param(Shape(), 7, False, 0.8, id="seven hours"),
        pytest.param(Shape(heat_at_floor=True), 72, True, 0.88, id="floor, moving together"),
    ],
)
def test_placement_on_the_learned_hall_nears_the_optimum(shape, hours, together, least):
    hall = generate_hall(11, shape)
    model = ZoneModel(train_zone(simulate_history(hall, hours, together=together)))
    assert placed_share(hall, model) > least


def test_without_the_supply_air_its_answer_to_load_does_not_mislead_placement():
    hall = generate_hall(11)
    history = with_cooling_that_answers_load(simulate_history(hall, 7))
    model = ZoneModel(train_zone(edited(history, supply_celsius=None)))
    assert not cools_the_room(model.inlet)
    assert placed_share(hall, model) > 0.7


@pytest.mark.parametrize("lag_seconds", [120, 900])
def test_the_lag_is_learned(lag_seconds):
    model = fit(simulate_history(HALL, 24, lag_seconds=lag_seconds))
    assert model.manifest.lag_seconds == pytest.approx(lag_seconds, rel=0.2)


def test_a_contained_hall_shows_next_to_no_heat():
    hall = generate_hall(5, replace(SMALL, recirculation_kelvin=0))
    assert (heat_of(fit(simulate_history(hall, 24))) @ hall.extra_watts).max() < 0.15


def test_dead_sensors_other_equipment_and_shared_inlets_are_told_apart():
    inlets, watts = (HISTORY.columns[field].copy() for field in ("inlet_celsius", "power_watts"))
    inlets[:, 0] = np.nan
    inlets[:, 3] = inlets[:, 2] + 1
    locations = [each.model_copy(update={"chassis": "c"}) for each in HALL.locations[2:4]]
    switch = Location(node="switch", rack="A03")
    history = replace(
        HISTORY,
        locations=(*HALL.locations[:2], *locations, *HALL.locations[4:], switch),
        columns={
            "inlet_celsius": np.c_[inlets, inlets[:, 11]],
            "power_watts": np.c_[watts, np.full(len(watts), np.nan)],
            "supply_celsius": np.full((len(watts), 13), 18.0),
        },
    )
    model = fit(history)
    heat, rise = heat_of(model), model.rise_kelvin(model.typical_watts[None])[0]
    assert model.manifest.sensed == (False, *[True] * 12)
    assert heat[1:, 0].sum() == pytest.approx(HALL.heat[1:, 0].sum(), rel=0.4)
    assert rise[3] - rise[2] == pytest.approx(1, abs=1e-3)
    assert heat[3] == pytest.approx(heat[2], abs=1e-7)
    assert heat[12].sum() > 0.5 * HALL.heat[11].sum()
    assert model.typical_watts[12] == 0


def test_physics_wins_a_linear_hall_and_beats_the_last_reading(current):
    contest = current.manifest.inlet.contest
    errors = {score.method: score.error for score in contest.scores}
    assert contest.method == "physical"
    assert errors.keys() == {"physical", "network"}
    assert errors["physical"] < 0.7 * contest.baseline.error


@pytest.mark.parametrize(("refit_cools", "method"), [(False, "network"), (True, "physical")])
def test_the_network_wins_where_heat_is_far_from_linear_unless_its_refit_cools_the_room(
    monkeypatch, refit_cools, method
):
    def cools(model):
        is_refit = bool(model.manifest.contest.scores)
        return cools_the_room(model) or (is_refit and refit_cools)

    monkeypatch.setattr("coldaisle_models.training.inlet.train.cools_the_room", cools)
    load = HISTORY.columns["cpu_utilization"]
    rack = load.reshape(len(load), 3, 4).mean(axis=2).repeat(4, axis=1)
    inlets = 18.05 + 4 / (1 + np.exp(-20 * (rack - 0.5))) + 3 * load.mean(axis=1, keepdims=True)
    history = replace(edited(inlet_celsius=inlets), times=HISTORY.times * 30, step_seconds=1800)
    trained = train_inlet(history, history.columns["power_watts"])
    assert trained.manifest.contest.method == method


def test_a_method_can_be_chosen_by_name():
    model = ZoneModel(train(HISTORY, inlet_method="network")).inlet
    assert model.manifest.contest.method == "network"
    assert heat_error(model) < 0.5
    with pytest.raises(InputError, match="'forest': choose from physical, network"):
        train_zone(HISTORY, inlet_method="forest")


@pytest.mark.parametrize(
    ("absent", "graphs"),
    [
        ("inlet_celsius", {"power"}),
        ("power_watts", {"inlet"}),
        ("cpu_utilization", {"inlet"}),
    ],
)
def test_each_model_trains_where_its_columns_exist(absent, graphs):
    bundle = train(edited(**{absent: None}).during(slice(300)))
    assert bundle.graphs.keys() == graphs
    reason = None if "inlet" in graphs else "no node reports inlet_celsius"
    assert bundle.manifest.no_inlet_reason == reason


@pytest.mark.parametrize(
    "meters",
    [
        pytest.param(np.full((1440, 12), 200.0), id="all frozen"),
        pytest.param(
            np.where(np.arange(1440)[:, None] < 3, HISTORY.columns["power_watts"], np.nan),
            id="three readings each",
        ),
    ],
)
def test_useless_meters_are_as_good_as_none(meters):
    ours, unmetered = (
        train(edited(power_watts=each).during(slice(300))) for each in (meters, None)
    )
    assert ours.graphs == unmetered.graphs


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        (edited(power_watts=None, inlet_celsius=None), "no node reports inlet_celsius"),
        (edited(power_watts=None, cpu_utilization=None), "no node reports power_watts"),
        (edited(power_watts=None).during(slice(20)), "too few inlet readings"),
        (edited(power_watts=None, cpu_utilization=np.zeros((1440, 12))), "load never changed"),
    ],
)
def test_too_little_data_is_refused_with_the_reason(history, reason):
    with pytest.raises(TooLittleDataError, match=reason):
        train_zone(history)


def test_a_graph_that_disagrees_with_its_original_is_refused():
    graph = GraphBuilder("watts", 2)
    content = graph.finish(graph.op("Mul", graph.input, [1.0, 2.0]), "kelvin", 2)
    check_export(content, np.ones((1, 2)), np.array([[1.0, 2.0]]))
    with pytest.raises(ExportError, match=r"differs from its original by 0\.1"):
        check_export(content, np.ones((1, 2)), np.array([[1.0, 2.1]]))


@pytest.fixture(scope="module")
def current():
    return train(HISTORY)


def later(hall=HALL, days=1):
    return simulate_history(hall, 8, seed=1, end=HISTORY.times[-1] + days * DAY)


def with_early_readings_exaggerated(field):
    history = later()
    values = history.columns[field].copy()
    values[:330] += 3 * (values[:330] - values[:330].mean(axis=0))
    return edited(history, **{field: values})


def with_a_moved_node(history):
    moved = HALL.locations[0].model_copy(update={"rack": "A09"})
    return replace(history, locations=(moved, *HALL.locations[1:]))


@pytest.mark.parametrize(
    ("history", "worse"),
    [
        pytest.param(later(), False, id="as good"),
        pytest.param(later(generate_hall(6, SMALL)), False, id="the hall changed"),
        pytest.param(HISTORY, False, id="no unseen time"),
        pytest.param(with_early_readings_exaggerated("inlet_celsius"), True, id="bad inlets"),
        pytest.param(with_early_readings_exaggerated("power_watts"), True, id="bad meters"),
        pytest.param(
            with_a_moved_node(with_early_readings_exaggerated("inlet_celsius")), False, id="moved"
        ),
        pytest.param(edited(later(), inlet_celsius=None), True, id="inlets lost"),
        pytest.param(edited(later(days=8), inlet_celsius=None), False, id="inlets long lost"),
    ],
)
def test_only_a_worse_run_leaves_the_current_model_in_place(current, history, worse):
    assert is_worse(train(history), current, history) == worse
