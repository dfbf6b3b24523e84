"""Large zones, whose heat is kept by tiles. Most tests shrink the tiles, to keep a hall small."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from coldaisle_cluster.bundles.trial import try_archive
from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import Graph, ZoneModel
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics import zone as response_module
from coldaisle_models.physics.heat import SharedHeat
from coldaisle_models.physics.tiled_heat import TiledHeat
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.support.errors import BundleError
from coldaisle_models.training.inlet import tiling
from coldaisle_models.training.inlet.layout import Layout
from coldaisle_models.training.inlet.score import cools_the_room
from coldaisle_models.training.inlet.train import fit_inlet
from coldaisle_models.training.policy import world
from coldaisle_models.training.policy.episodes import draw_episodes
from coldaisle_models.training.power import train_power
from tests.models.training.changing_halls import train
from tests.models.training.test_inlet_training import edited, fit, heat_error, heat_of

HALL = generate_hall(5, Shape(racks=(8, 8), slots=4))
HISTORY = simulate_history(HALL, 24, step_seconds=300)
DEAD = [9, 40]


@contextmanager
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        for name, nodes in {"NEAR_NODES": 30, "_TILE_NODES": 6, "_PATCH_NODES": 32}.items():
            patch.setattr(tiling, name, nodes)
        yield


@pytest.fixture(scope="module")
def bundle():
    """Two sensors are dead, and the first two nodes are blades of one chassis."""
    inlets = HISTORY.columns["inlet_celsius"].copy()
    inlets[:, DEAD] = np.nan
    blades = [each.model_copy(update={"chassis": "c"}) for each in HALL.locations[:2]]
    locations = (*blades, *HALL.locations[2:])
    with small_tiles():
        trained = train(replace(edited(HISTORY, inlet_celsius=inlets), locations=locations))
    return replace(trained, manifest=trained.manifest.model_copy(update={"locations": locations}))


def places(count, *known):
    """Rows of 20 racks of 20 nodes, of which only the `known` is annotated."""
    every = (
        {"row": f"{n // 400}", "rack": f"r{n // 20}", "position": n // 20 % 20, "slot": n % 20}
        for n in range(count)
    )
    return [
        Location(node=f"n{n}", **{name: place[name] for name in known})
        for n, place in enumerate(every)
    ]


@pytest.mark.parametrize(
    "known",
    [("row", "rack", "position", "slot"), ("rack", "position", "slot"), ("rack",), ("slot",), ()],
    ids=lambda known: ", ".join(known) or "nothing",
)
def test_an_inlet_tells_apart_a_bounded_number_of_nodes_whatever_is_annotated(known):
    tiles = Layout(places(1200, *known)).tiling
    is_near = (tiles.sources[:, :, None] == np.arange(1200)).any(axis=1)

    assert tiles.sources.shape[1] == 256
    assert len(tiles.sources) <= 1200 / 10
    assert is_near[tiles.tile, np.arange(1200)].all()
    assert (is_near != tiles.is_far[:, tiles.tile]).all(), "each node counts exactly once"
    assert sorted(np.concatenate(tiles.patches)) == list(range(1200))
    if known != ("slot",):
        rack = np.arange(1200) // 20
        assert is_near[tiles.tile][rack[:, None] == rack].mean() > 0.9


def test_tiles_learn_a_hall_as_well_as_a_figure_for_each_pair():
    with small_tiles():
        tiled = fit(HISTORY)
    dense = fit(HISTORY)

    assert (tiled.manifest.tiles, dense.manifest.tiles) == (16, None)
    assert heat_error(tiled, HALL) < 1.1 * heat_error(dense, HALL)
    assert heat_of(tiled).sum() == pytest.approx(heat_of(dense).sum(), rel=0.03)
    assert not cools_the_room(tiled)


def test_a_tiled_network_is_no_worse_and_publishes_the_heat_that_it_computes():
    with small_tiles():
        model = fit(HISTORY, "network")
    published = model.tiles.warming_kelvin(np.eye(64)).T

    assert heat_error(model, HALL) < heat_error(fit(HISTORY, "network"), HALL)
    assert np.linalg.norm(published - heat_of(model)) < 0.05 * np.linalg.norm(published)


def test_blades_that_share_an_inlet_add_no_heat_to_the_graph():
    blades = tuple(Location(node=node, chassis="all") for node in HALL.nodes)
    history = replace(HISTORY.during(slice(40)), locations=blades)
    with small_tiles():
        graph = fit_inlet(history, history.columns["power_watts"], "physical").graph

    assert Graph(graph).further_outputs(np.ones((1, 64)))["near"].shape[1] == 1


def test_a_node_that_cools_the_inlets_around_it_is_noticed(bundle):
    model = ZoneModel(bundle).inlet
    assert not cools_the_room(model)
    model.tiles.near[model.tiles.sources[model.tiles.inlet_tile] == 20] *= -1
    assert cools_the_room(model)


async def test_a_tiled_bundle_has_a_new_version_and_passes_its_trial(bundle):
    assert Bundle.from_archive(bundle.to_archive()).manifest.format_version == 2
    await try_archive(bundle.to_archive())


@pytest.mark.parametrize(
    ("output", "value"), [("source_tile", 99), ("source_tile", -1), ("escape", np.nan)]
)
def test_tiles_that_do_not_fit_the_zone_are_refused(bundle, output, value):
    graph = onnx.load_from_string(bundle.graphs["inlet"])
    (tensor,) = (each for each in graph.graph.initializer if each.name == output)
    tensor.CopyFrom(
        numpy_helper.from_array(np.full_like(numpy_helper.to_array(tensor), value), output)
    )
    with pytest.raises(BundleError, match=output):
        ZoneModel(replace(bundle, graphs={**bundle.graphs, "inlet": graph.SerializeToString()}))


def changed(locations):
    """One node has gone and one has moved. Of two new ones, one has no place."""
    moved = locations[30].model_copy(update={"slot": 9})
    new = locations[5].model_copy(update={"node": "new"}), Location(node="nowhere", cpus=64)
    return (*new, *locations[:20], moved, *locations[31:], *locations[21:30])


@pytest.mark.parametrize("today", [tuple, changed])
def test_the_published_heat_is_what_trying_the_graph_finds(bundle, today):
    locations, model = today(bundle.manifest.locations), ZoneModel(bundle)
    inlets = np.arange(len(locations))
    tiled = ZonePhysics(locations, model)
    model.inlet.tiles = None
    ours, probed = (each.heat.to_inlets(inlets) for each in (tiled, ZonePhysics(locations, model)))

    estimated = np.isin(inlets, tiled.neighbours.inlets)
    assert estimated.sum() >= len(DEAD)
    assert ours[:, ~estimated] == pytest.approx(probed[:, ~estimated], abs=1e-8)
    assert ours.sum(axis=0) == pytest.approx(probed.sum(axis=0), rel=1e-3)
    assert np.linalg.norm((ours - probed)[:, estimated]) < 0.2 * np.linalg.norm(
        probed[:, estimated]
    )


@pytest.mark.parametrize("today", [tuple, changed])
def test_tiled_heat_answers_as_its_matrix_does(bundle, today, monkeypatch):
    locations, model = today(bundle.manifest.locations), ZoneModel(bundle)
    plain = ZonePhysics(locations, model).heat
    monkeypatch.setattr(response_module, "_MOST_DENSE_NODES", 0)
    tiled = ZonePhysics(locations, model).heat
    assert (type(plain), type(tiled)) == (SharedHeat, TiledHeat)

    nodes = np.arange(len(locations))
    watts, weights, room = np.random.default_rng(0).random((3, len(nodes)))
    assert 0 < plain.exceeds(2000 * watts, room).mean() < 1
    for question, *arguments in (
        *(("from_node", node) for node in nodes),
        ("to_inlets", nodes[::-3]),
        ("most_to", room > 0.9),
        ("most_to", room > 1),
        ("warming_kelvin", 500 * watts),
        ("weighted", weights / weights.sum()),
        ("exceeds", 2000 * watts, room),
        ("exceeds", watts, room - 0.5),
        ("exceeds", watts, room + np.inf),
    ):
        expected = getattr(plain, question)(*arguments)
        assert getattr(tiled, question)(*arguments) == pytest.approx(expected, rel=1e-4), question
    matrix = plain.to_inlets(nodes).T
    assert tiled.most == pytest.approx(plain.most)
    assert tiled.strongest == pytest.approx(matrix[tiled.strongest_inlets, nodes])
    assert np.sort(tiled.strongest, axis=0) == pytest.approx(np.sort(matrix, axis=0)[-16:])


def test_a_policy_is_played_on_a_part_that_stands_for_the_zone(bundle, monkeypatch):
    physics = ZonePhysics(bundle.manifest.locations, ZoneModel(bundle))

    def facility_watts(played):
        episodes = draw_episodes(played.servers, 2, np.random.default_rng(0))
        return np.mean([step.facility_watts for step in played.play(episodes, None, 0)])

    whole = world.World(physics)
    monkeypatch.setattr(world, "_MOST_NODES", 24)
    part = world.World(physics)
    assert part.servers <= 24
    assert facility_watts(part) == pytest.approx(facility_watts(whole), rel=0.05)


def test_the_curves_of_many_meters_merge_by_kind_of_server():
    cpu = np.random.default_rng(0).random((30, 1200))
    slopes = np.where(np.arange(1200) % 2, 300.0, 400.0)
    watts = 150 + slopes * cpu + np.random.default_rng(1).normal(0, 0.5, cpu.shape)
    columns = {"cpu_utilization": cpu, "power_watts": watts}
    history = replace(HISTORY, locations=places(1200), times=HISTORY.times[:30], columns=columns)
    trained = train_power(history, "linear")

    idle, busy = Graph(trained.graph)(np.ones((2, 1200, 1)) * [[[0]], [[1]]])
    assert busy - idle == pytest.approx(slopes, rel=0.01)
    assert len(np.unique((busy - idle).round(1))) == 2
