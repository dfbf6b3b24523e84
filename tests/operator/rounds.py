"""The recent past of a very small simulated hall."""

import time

from coldaisle_lab.halls.generate import Shape, generate_hall
from coldaisle_lab.halls.history import simulate_history
from coldaisle_models.hall.readings import Reading

HALL = generate_hall(shape=Shape(racks=(1,), slots=3))


def rounds(hours=6):
    """Each node's reading, for every other minute."""
    history = simulate_history(HALL, hours, step_seconds=120, end=time.time() // 120 * 120)
    return [
        {
            node: Reading(at, **{f: float(v[step, column]) for f, v in history.columns.items()})
            for column, node in enumerate(HALL.nodes)
        }
        for step, at in enumerate(history.times.tolist())
    ]
