"""What a model bundle says about itself. Lists per node follow the order of `locations`."""

from typing import Literal

from pydantic import Field

from coldaisle_models.bundle.energy import PlantFit, ServerFit
from coldaisle_models.bundle.mixing import MixingFit
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.schema import Schema

FORMAT_VERSION = 2
"""The latest. It added inlet models with `tiles`, and other bundles are still of version 1."""

GREEDY = "greedy"
Q_NETWORK = "q-network"
Q_NETWORK_NEEDS = "a Q network needs an inlet model and the nodes' cpus"
Q_FEATURES = 4


class Score(Schema):
    """One method's error on later time that it was not trained on."""

    method: str
    """The name of the method."""
    error: float
    """Mean absolute error: kelvin for inlets, watts for power. For a placement policy, the
    mean facility watts on simulated episodes that it was not trained on."""
    relative_error: float | None = None
    """Mean absolute error as a share of the measured value. Power only."""


class Contest(Schema):
    """How the candidates for one model compared."""

    method: str
    """The method in use."""
    scores: tuple[Score, ...] = ()
    """Every candidate's error."""
    baseline: Score | None = None
    """The error of using no model, on the same time."""


class PowerManifest(Schema):
    """The graph maps `inputs` [batch, node, input] to `power_watts` [batch, node]."""

    contest: Contest
    inputs: tuple[str, ...]
    """Telemetry fields. A utilisation model has `cpu_utilization` first."""
    typical: tuple[tuple[float, ...], ...]
    """Each node's usual inputs, which stand in for unknown ones."""
    metered: tuple[bool, ...]
    """Whether the node has a working meter of its own, which follows its load promptly."""


class WarmStart(Schema):
    """Where the physical model's fit ended, so that the next one can go on from there."""

    terms: tuple[float, ...]
    """The logarithms that make up the pooled heat."""
    variances: tuple[float, ...]
    """How far the hall was found to depart from each kind of pooling."""
    lag_seconds: float = Field(gt=0)


class InletManifest(Schema):
    """The graph maps `power_watts` [batch, node] to `rise_kelvin` [batch, node].

    The rise is the settled inlet minus the supply air. Where the supply is not measured, it is
    minus a stand-in that all inlets share, chosen so that the coolest inlets have a rise near 0.
    """

    contest: Contest
    lag_seconds: float = Field(gt=0)
    """The time constant with which inlets follow load."""
    sensed: tuple[bool, ...]
    """Whether the node's inlet was learned. The graph's rise for the others means nothing."""
    typical_watts: tuple[float, ...]
    """Each node's mean power in training, which stands in for an unknown one."""
    typical_supply_celsius: float | None = None
    """The mean supply air in training, or the mean of its stand-in."""
    supply_gain: tuple[float, ...] | None = None
    """How far each inlet follows the supply air's departures from that mean, in kelvin per kelvin.
    None if the supply was not measured."""
    supply_lag_share: float = Field(default=0.0, ge=0, le=1)
    """The share of a change in the supply air that reaches the inlets with the lag, not at once."""
    wander_kelvin: tuple[float, ...] | None = None
    """How far each inlet strayed from the model in ordinary hours of its training."""
    warm_start: WarmStart | None = None
    tiles: int | None = None
    """How many tiles a large zone is cut into. The graph then also has its heat as outputs."""


class PolicyManifest(Schema):
    """The graph maps `features` [inlet, feature] to `outlook_kelvin` [inlet].

    It is the Q network, and places pods only if the contest names it.
    """

    contest: Contest


class Manifest(Schema):
    format_version: Literal[1, 2] = 1
    zone: str
    locations: tuple[Location, ...] = Field(min_length=1)
    trained_from: float
    """The first reading, in Unix seconds."""
    trained_until: float
    """The last reading, in Unix seconds."""
    power: PowerManifest | None = None
    """Describes `power.onnx`: power from utilisation."""
    counters: PowerManifest | None = None
    """Describes `counters.onnx`: power from performance counters."""
    inlet: InletManifest | None = None
    """Describes `inlet.onnx`."""
    no_inlet_reason: str | None = None
    """Why there is no inlet model."""
    policy: PolicyManifest | None = None
    """Describes `policy.onnx`."""
    frozen_inlets_celsius: dict[str, float] = Field(default_factory=dict)
    """By node, the value at which its inlet sensor was stuck when the readings ended."""
    servers: tuple[ServerFit, ...] = ()
    """How each hardware type's power follows its inlet."""
    plant: PlantFit | None = None
    """What the cooling's meter has shown."""
    mixing: MixingFit | None = None
    """Each cooling unit's share of each inlet's air, once the readings tell any two apart."""

    @property
    def has_q_network(self) -> bool:
        """Whether one places the zone's pods. A bundle may also hold one that lost to greedy."""
        return self.policy is not None and self.policy.contest.method == Q_NETWORK
