"""The recent past of a very small simulated hall."""

import time

from coldaisle_lab.halls.generate import Shape, generate_hall
from coldaisle_lab.halls.history import simulate_history
from coldaisle_models.hall.readings import Reading

HALL = generate_hall(shape=Shape(racks=(1,), slots=3))


def rounds(hours=6):
    """Each node's reading, for every other minute."""
    return rounds_until(time.time() // 120 * 120, simulate_history(HALL, hours, step_seconds=120))


def rounds_until(end, history):
    """The history's readings by node, moved so that the last are of that time.

    Load and weather follow the clock, so a history simulated up to now would differ in every run.
    """
    times = history.times - history.times[-1] + end
    return [
        {
            place.node: Reading(
                at, **{f: float(v[step, column]) for f, v in history.columns.items()}
            )
            for column, place in enumerate(history.locations)
        }
        for step, at in enumerate(times.tolist())
    ]
