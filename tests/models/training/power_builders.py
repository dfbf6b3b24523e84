"""Small histories for the power models, and a way to ask a trained one."""

import numpy as np

from coldaisle_models.bundle.runtime import Graph, PowerModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location

STEPS = 400


def loads(nodes, low=0.0, high=1.0, seed=0, steps=STEPS):
    return np.random.default_rng(seed).uniform(low, high, (steps, nodes))


def metered(watts, noise_watts=3.0):
    return (watts + np.random.default_rng(99).normal(0, noise_watts, watts.shape)).round()


def history(nodes=None, **columns):
    """`nodes` holds each node's Location fields."""
    steps, count = next(iter(columns.values())).shape
    fields = nodes or [{}] * count
    locations = tuple(Location(node=f"n{n:03}", **each) for n, each in enumerate(fields))
    return History(locations, 60.0 * np.arange(steps), 60.0, columns)


def ask(trained, **inputs):
    """Each node's watts from the exported graph. Inputs that are not given are typical."""
    model = PowerModel(trained.manifest, Graph(trained.graph))
    values = np.full(model.typical.shape, np.nan)
    for name, value in inputs.items():
        values[:, trained.manifest.inputs.index(name)] = value
    return model.watts(values[None])[0]


def idle_watts(trained):
    return ask(trained, cpu_utilization=0)


def extra_watts(trained):
    return ask(trained, cpu_utilization=1) - idle_watts(trained)
