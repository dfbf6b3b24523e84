"""A hall before and after a change, with what the change truly saved."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.signal import lfilter

from coldaisle_lab.halls import PLANTS, SERVERS, Weather, generate_hall
from coldaisle_lab.halls.generate import Shape
from coldaisle_lab.halls.hall import Hall
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Floats

Change = Literal["none", "warmer", "switch-off"]

STEP_SECONDS = 600.0
_DAY_SECONDS = 86_400.0
_START = 1_750_000_200.0
_STANDBY_SHARE = 0.03
_PACKED_LOAD = 0.75


@dataclass(frozen=True)
class Trial:
    history: History
    changed_at: float
    saved_kwh: float
    saved_server_kwh: float
    total_kwh: float
    """What the facility would have used since the change, without it."""


def drawn_hall(seed: int, shape: Shape | None = None) -> Hall:
    """Servers and a plant of each kind in turn, with each parameter up to a third off."""
    random = np.random.default_rng([seed, 10])
    plant = PLANTS[("fixed-water", "chiller", "economiser")[seed % 3]]
    names = ("fixed_share", "cop", "gain_per_kelvin", "weather_per_kelvin")
    plant = replace(plant, **{n: getattr(plant, n) * random.uniform(0.67, 1.33) for n in names})
    hall = generate_hall(seed, shape or Shape(racks=(3, 3), two_generations=bool(seed % 2)))
    return replace(hall, plant=plant, servers=SERVERS[random.choice(list(SERVERS))])


def simulate_change(
    hall: Hall,
    change: Change,
    seed: int,
    days: float = 14.0,
    *,
    unseen_share: float = 0.0,
    drift_share: float = 0.0,
) -> Trial:
    """`days` on each side, with daily and weekly cycles, growth, weather and settled air.

    `unseen_share` is the deviation of two things that no reading shows: what a busy core draws,
    which varies over hours, and what the plant does, over a day. `drift_share` is how far the
    plant also wanders in a week, never to return.
    """
    random = np.random.default_rng([seed, 11])
    steps = round(2 * days * _DAY_SECONDS / STEP_SECONDS)
    times = _START + random.integers(7) * _DAY_SECONDS + STEP_SECONDS * np.arange(steps)
    after = np.arange(steps) >= steps // 2
    outdoor = Weather(seed, random.uniform(4, 20)).celsius(times)
    usual = _usual_load(times, random)
    spread = usual[:, None] * (1 + 0.25 * _wander(random, 0.05, steps, len(hall.nodes)))
    spread = spread.clip(0.01, 1)
    mix = 1 + unseen_share * _wander(random, 0.25, steps)
    walk = random.normal(size=steps).cumsum() * np.sqrt(STEP_SECONDS / (7 * _DAY_SECONDS))
    plant = 1 + unseen_share * _wander(random, 1.0, steps)[:, 0] + drift_share * walk

    def run(load: Floats, is_on: Floats, supply: Floats) -> tuple[Floats, Floats, Floats]:
        standby = _STANDBY_SHARE * hall.power_watts(np.ones(len(hall.nodes)))
        watts, inlets = hall.settled(np.where(is_on, hall.power_watts(load * mix), standby), supply)
        return watts, plant * hall.cooling_watts(watts.sum(axis=1), supply, outdoor), inlets

    all_on, cold = np.ones(spread.shape), np.full(steps, 18.0)
    load, is_on = spread, all_on
    if change == "switch-off":
        packed, needed = _packed(spread)
        load, is_on = np.where(after[:, None], packed, spread), np.where(after[:, None], needed, 1)
    supply = cold + (change == "warmer") * after * random.uniform(2, 5)
    would_watts, would_cooling, _ = run(spread, all_on, cold)
    watts, cooling, inlets = run(load, is_on, supply)

    def noisy(values: Floats, share: float) -> Floats:
        return np.round(values * (1 + share * random.normal(size=values.shape)))

    columns = {
        "cpu_utilization": np.where(is_on, load.round(3), np.nan),
        "power_watts": noisy(watts, 0.015),
        "inlet_celsius": inlets.round(),
        "cooling_watts": noisy(cooling, 0.03)[:, None] * all_on,
        "outdoor_celsius": (outdoor + random.normal(0, 0.3, steps)).round(1)[:, None] * all_on,
    }
    to_kwh = after * STEP_SECONDS / 3.6e6
    server_kwh = float(to_kwh @ (would_watts - watts).sum(axis=1))
    return Trial(
        History(hall.locations, times, STEP_SECONDS, columns),
        float(times[steps // 2]),
        server_kwh + float(to_kwh @ (would_cooling - cooling)),
        server_kwh,
        float(to_kwh @ (would_watts.sum(axis=1) + would_cooling)),
    )


def _usual_load(times: Floats, random: np.random.Generator) -> Floats:
    days = times / _DAY_SECONDS
    cycles = 1 + 0.3 * np.sin(2 * np.pi * days) - 0.2 * ((days + 3) % 7 >= 5)
    growth = 1 + random.uniform(-0.15, 0.15) * np.linspace(-1, 1, len(times))
    whims = 1 + 0.1 * _wander(random, 1.0, len(times))[:, 0]
    return random.uniform(0.25, 0.45) * cycles * growth * whims


def _wander(random: np.random.Generator, memory_days: float, steps: int, series: int = 1) -> Floats:
    """[step, series] of a first-order autoregression with a deviation of 1."""
    kept = np.exp(-STEP_SECONDS / (memory_days * _DAY_SECONDS))
    shocks = random.normal(size=(steps, series))
    shocks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], shocks, axis=0)


def _packed(load: Floats) -> tuple[Floats, Floats]:
    """The same work on the first nodes, and which nodes are on. One stays on for half an hour
    after it has been emptied."""
    work, order = load.sum(axis=1, keepdims=True), np.arange(load.shape[1])
    needed = np.minimum(np.ceil(work / _PACKED_LOAD), load.shape[1])
    lately = np.max([np.roll(needed, lag, axis=0) for lag in range(4)], axis=0)
    return (order < needed) * work / needed, order < lately
