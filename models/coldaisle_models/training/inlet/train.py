"""From a zone's history to an inlet model.

A network that says that load cools the room cannot win.
"""

from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from coldaisle_models.bundle.manifest import Contest, InletManifest, Score, WarmStart
from coldaisle_models.bundle.runtime import Graph, InletModel
from coldaisle_models.hall.history import History
from coldaisle_models.physics.forecast import supply_celsius
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.training.contest import check_method, split_steps
from coldaisle_models.training.drift import wander_kelvin
from coldaisle_models.training.graphs import GraphBuilder, check_export
from coldaisle_models.training.inlet.network import Network, TiledNetwork, fit_network
from coldaisle_models.training.inlet.physical import Physical, fit_physical
from coldaisle_models.training.inlet.samples import Samples, take_samples
from coldaisle_models.training.inlet.score import Trial, cools_the_room

PHYSICAL, NETWORK = INLET_METHODS = ("physical", "network")

_CLEAR_WIN = 0.95
"""A rival's error must be below this share of the physical model's."""
_MIN_TRIAL_STEPS = 24
"""A win on fewer steps may be luck."""

_CHECKED_STEPS = 200


@dataclass(frozen=True)
class TrainedInlet:
    manifest: InletManifest
    graph: bytes

    def load(self) -> InletModel:
        return InletModel(self.manifest, Graph(self.graph))


def train_inlet(
    history: History, watts: Floats, method: str | None = None, start: WarmStart | None = None
) -> TrainedInlet:
    """Hold the contest, then fit its winner, or `method`, on all of the history.

    `watts` is each node's own power, [time, node]. The contest does without `start`, which may
    have seen the time that it judges on.
    """
    check_method("inlet", method, INLET_METHODS)
    samples = take_samples(history, watts)
    contest, reached = _contest(history, watts)
    contest = contest.model_copy(update={"method": method or contest.method})
    physical = fit_physical(samples, start or reached)
    trained = _trained(history, samples, physical, contest)
    # The contest tried another network than this one, which has seen more.
    if method is None and contest.method == NETWORK and cools_the_room(trained.load()):
        contest = contest.model_copy(update={"method": PHYSICAL})
        trained = _trained(history, samples, physical, contest)
    wander = tuple(wander_kelvin(trained.load(), history, watts).round(3).tolist())
    return replace(trained, manifest=trained.manifest.model_copy(update={"wander_kelvin": wander}))


def fit_inlet(history: History, watts: Floats, method: str) -> TrainedInlet:
    """One method, without a contest."""
    samples = take_samples(history, watts)
    with threadpool_limits(1):
        return _trained(history, samples, fit_physical(samples), Contest(method=method))


def _contest(history: History, watts: Floats) -> tuple[Contest, WarmStart | None]:
    """Also where the physical candidate's fit ended."""
    steps, later = split_steps(history)
    earlier = history.during(steps)
    trial = Trial(history, watts, later.start)
    if not trial.cases.any():
        return Contest(method=PHYSICAL), None
    try:
        samples = take_samples(earlier, watts[steps])
    except TooLittleDataError:
        return Contest(method=PHYSICAL), None

    physical = fit_physical(samples)
    models = {
        name: _trained(earlier, samples, physical, Contest(method=name)).load()
        for name in INLET_METHODS
    }
    errors = {name: trial.error_kelvin(model) for name, model in models.items()}
    network_wins = (
        errors[NETWORK] < _CLEAR_WIN * errors[PHYSICAL]
        and trial.cases.any(axis=1).sum() >= _MIN_TRIAL_STEPS
        and not cools_the_room(models[NETWORK])
    )
    contest = Contest(
        method=NETWORK if network_wins else PHYSICAL,
        scores=tuple(Score(method=name, error=error) for name, error in errors.items()),
        baseline=Score(method="last-reading", error=trial.last_reading_error_kelvin()),
    )
    return contest, physical.warm_start


def _trained(
    history: History, samples: Samples, physical: Physical, contest: Contest
) -> TrainedInlet:
    model: Physical | Network | TiledNetwork = physical
    if contest.method == NETWORK:
        model = fit_network(samples, physical)

    nodes = len(samples.locations)
    builder = GraphBuilder("power_watts", nodes)
    graph = builder.finish(model.build(builder), "rise_kelvin", nodes)
    probes = samples.typical_watts + samples.watts[:: len(samples.watts) // _CHECKED_STEPS + 1]
    check_export(graph, probes, model.rise_kelvin(probes))

    gain = physical.supply_gain.clip(min=0).tolist()
    manifest = InletManifest(
        contest=contest,
        lag_seconds=model.lag_seconds,
        sensed=samples.sensed.tolist(),
        typical_watts=samples.typical_watts.tolist(),
        typical_supply_celsius=samples.typical_supply_celsius,
        supply_gain=None if supply_celsius(history) is None else gain,
        supply_lag_share=physical.supply_lag_share,
        warm_start=physical.warm_start,
        tiles=len(physical.heat.between) if physical.is_tiled else None,
    )
    return TrainedInlet(manifest, graph)
