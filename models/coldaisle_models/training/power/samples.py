"""Inputs and metered power side by side, as the fits read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.training.power.inputs import Inputs
from coldaisle_models.training.power.metering import Meter

_MAX_VALUES = 1_000_000
"""Steps × nodes × inputs. A curve has few parameters, and more readings do not improve it."""
_MIN_STEPS = 400
_TAIL_SHARE = 0.001


@dataclass(frozen=True)
class Samples:
    steps: Indexes
    """The steps of the history that these are."""
    nodes: Indexes
    """The nodes behind the meters, meter after meter."""
    node_counts: Indexes
    """How many nodes each meter has."""
    hardware: Indexes
    """A number for each meter's hardware type."""
    inputs: Floats
    """[node, step, input], scaled."""
    watts: Floats
    """[meter, step], for one of the meter's nodes. It means nothing where not `known`."""
    known: Flags
    """[meter, step]"""
    cpu_first: bool
    personal: Flags
    """[input]"""

    def per_meter(self, values: Floats) -> Floats:
        """Average the first axis over the nodes of each meter."""
        if len(self.nodes) == len(self.node_counts):
            return values
        totals = np.add.reduceat(values, np.cumsum(self.node_counts) - self.node_counts)
        return (totals.T / self.node_counts).T

    def per_node(self, values: Floats) -> Floats:
        return np.repeat(values, self.node_counts, axis=0)

    def during(self, chosen: Flags) -> "Samples":
        return replace(
            self,
            steps=self.steps[chosen],
            inputs=self.inputs[:, chosen],
            watts=self.watts[:, chosen],
            known=self.known[:, chosen],
        )

    def known_inputs(self) -> Floats:
        """[sample, input]"""
        return self.inputs[np.repeat(self.known, self.node_counts, axis=0)]

    def input_range(self) -> tuple[Floats, Floats]:
        """The lowest and highest of each input, without tails too thin to learn a shape from."""
        values = self.known_inputs()
        low = np.quantile(values, _TAIL_SHARE, axis=0, method="lower")
        return low, np.quantile(values, 1 - _TAIL_SHARE, axis=0, method="higher")


def take_samples(
    locations: Sequence[Location], inputs: Inputs, meters: Sequence[Meter]
) -> Samples | None:
    """None where no meter was ever read together with its nodes' inputs."""
    watts = np.array([meter.watts for meter in meters], float)
    known = np.array([inputs.known[:, meter.nodes].all(axis=1) for meter in meters], bool)
    known &= ~np.isnan(watts)
    if not known.any():
        return None

    steps = np.flatnonzero(known.any(axis=0))
    limit = max(_MAX_VALUES // (len(locations) * len(inputs.names)), _MIN_STEPS)
    if len(steps) > limit:  # At random, since every nth step could miss a periodic load.
        steps = np.sort(np.random.default_rng(0).choice(steps, limit, replace=False))
    watts, known = watts[:, steps], known[:, steps]

    used: list[int] = np.flatnonzero(known.any(axis=1)).tolist()
    nodes = np.concatenate([meters[index].nodes for index in used])
    hardware = [locations[meters[index].nodes[0]].hardware or "" for index in used]
    return Samples(
        steps=steps,
        nodes=nodes,
        node_counts=np.array([len(meters[index].nodes) for index in used]),
        hardware=np.unique(hardware, return_inverse=True)[1],
        inputs=inputs.at(steps).transpose(1, 0, 2)[nodes] / inputs.scale,
        watts=np.where(known, watts, 0.0)[used],
        known=known[used],
        cpu_first=inputs.cpu_first,
        personal=inputs.personal,
    )
