"""What the servers would save if Coldaisle placed their work, and if it switched them off.

The real placement and the real planner decide. Both are set against where the work really ran, so
a zone that already packs, or already switches nodes off, is not promised that saving again.
"""

from typing import NamedTuple

import numpy as np

from coldaisle_models.assessment.findings import DAY_HOURS
from coldaisle_models.assessment.gain import PlacementGain
from coldaisle_models.assessment.load import Load, zone_share
from coldaisle_models.assessment.savings.facility import NO_SHARE, Share
from coldaisle_models.assessment.savings.findings import MATERIAL_SHARE
from coldaisle_models.assessment.what_if import WhatIf
from coldaisle_models.hall.history import History
from coldaisle_models.node_power.forecast import SLOT_SECONDS, SLOTS
from coldaisle_models.node_power.replay import replay
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import known_mean

REQUEST_OVER_USE = 1.3
"""Requests that are near to use are this many times it."""

_REALISED_SHARES = (0.7, 1.1)
"""Of a modelled saving. The model knows no pod that cannot move or that fits badly."""
_GENERIC_IDLE_FACTORS = (0.6, 1.7)
"""Real servers idle at 0.2 to 0.5 of their full power, and a generic one at 0.3."""
_CURVES_ERROR_SHARE = 0.004
"""Of the servers' power. Noise in the power curves passes for this much difference."""
_LOAD_BANDS = 6
_ALIKE_SHARE = 0.06
"""The power of servers of one type deviates by less than this."""


class Resting(NamedTuple):
    share: Share
    nodes: float
    """How many more are off, on average."""


class Scheduling:
    def __init__(
        self, load: Load, gain: PlacementGain | None, policy: ZonePolicy, server_watts: float
    ) -> None:
        """`server_watts` is the whole zone's mean today."""
        self._load, self._policy, self._server_watts = load, policy, server_watts
        history = load.history
        self._model = (
            gain.model
            if gain
            else WhatIf(history, load.watts, load.power, policy, fits_inlets=False)
        )
        hours = len(history.times) * history.step_seconds / 3600
        # Without sizes, a large node that draws more passes for an inefficient one.
        watts = self._model.watts(self._model.even(load.mean))[self._model.physics.is_server]
        is_mixed = bool(watts.std() > _ALIKE_SHARE * watts.mean())
        self.are_sizes_guessed = is_mixed and not (load.has_sizes or load.is_from_power)
        # Requests that were not seen may leave no room to save in.
        self._knows_demand = (
            load.source == "requests" and hours >= DAY_HOURS and not self.are_sizes_guessed
        )
        self.is_measured = self._knows_demand and load.power is not None
        has_gpus = ~np.isnan(history.column("gpu_utilization")).all(axis=0)
        self._has_gpus = has_gpus | (self._model.physics.gpus != 0)
        # The CPU work of a pod that needs a GPU cannot go to just any node.
        self.can_all_move = not self._has_gpus.any()

    def efficient_nodes(self) -> Share | None:
        """With every node on. None without both meters and CPU use to tell the nodes apart."""
        if self._load.power is None or self._load.is_from_power:
            return None
        model, mean, servers = self._model, self._load.mean, self._model.physics.is_server
        (placed,) = model.placed([mean])
        gained = (model.watts(model.even(mean)) - model.watts(placed)).sum()
        if abs(gained) < MATERIAL_SHARE * self._server_watts:
            return _doubted(self._share(gained)._replace(likeliest=0.0))
        # The saving is not linear in load, and it is the requests that fill a node.
        busy, taken = self._demand(servers)
        bands = np.array_split(np.argsort(taken), min(_LOAD_BANDS, len(taken)))
        busy, taken = (np.array([each[band].mean() for band in bands]) for each in (busy, taken))
        placements = np.array(model.placed(taken)) * (busy / taken.clip(min=1e-9))[:, None]
        even, after = model.watts(model.even(busy.mean())), model.watts(placements.mean(axis=0))
        gained = (even - after).sum()
        already, _ = self._already(servers, slice(None))
        share = self._share(gained if gained < 0 else max(gained - already, 0.0))
        return _doubted(share if self.can_all_move else share._replace(low=min(share.low, 0.0)))

    def power_off(self) -> tuple[Resting | None, Resting | None]:
        """With the requests as they were, and what those near to use would add.

        Nodes with GPUs stay on, since what is requested of them is not known.
        """
        history = self._load.history
        servers = self._model.physics.is_server & ~self._has_gpus
        if not servers.any():
            return None, None
        recent = history.times > history.times[-1] - SLOTS * SLOT_SECONDS
        already_watts, already_off = self._already(servers, recent)
        locations = [
            each for each, counts in zip(history.locations, servers, strict=True) if counts
        ]

        def replayed(busy: Floats, taken: Floats) -> tuple[float, float]:
            times = _every_slot(history)
            taken, busy = (np.interp(times, history.times, each) for each in (taken, busy))
            found = replay(locations, self._model.trained, self._policy, times, taken, busy)
            watts = found.saved_server_watts.mean() - already_watts
            nodes = found.stopped_share.mean() * len(locations) - already_off
            return (float(watts), float(nodes)) if min(watts, nodes) > 0 else (0.0, 0.0)

        busy, taken = self._demand(servers)
        watts, nodes = replayed(busy, taken)
        as_requested = Resting(self._share(watts), nodes)
        if not self._load.has_requests:
            return as_requested, None
        _, lowered = self._demand(servers, REQUEST_OVER_USE)
        if (lowered == taken).all():
            return as_requested, Resting(NO_SHARE, 0.0)
        more_watts, more_nodes = np.subtract(replayed(busy, lowered), (watts, nodes)).clip(min=0)
        return as_requested, Resting(self._share(more_watts), more_nodes)

    def _demand(self, servers: Flags, most_over_use: float | None = None) -> tuple[Floats, Floats]:
        """The busy share of those servers' CPUs, and the share that is taken of their CPUs or of
        their memory, whichever is more. Each is [time]."""
        history, cpus = self._load.history, np.nan_to_num(self._model.physics.cpus) * servers

        def share_of(values: Floats) -> Floats:
            return zone_share(np.where(self._load.off, 0.0, values), cpus)

        def taken(resource: str) -> Floats:
            used, requested = (
                history.column(f"{resource}_{x}") for x in ("utilization", "requested")
            )
            use, request = share_of(used), share_of(np.where(_is_known(requested), requested, used))
            if most_over_use and _is_known(used).any():
                request = np.minimum(request, most_over_use * use)
            return np.maximum(request, use)

        return share_of(history.columns["cpu_utilization"]), np.maximum(
            taken("cpu"), taken("memory")
        )

    def _already(self, servers: Flags, steps: slice | Flags) -> tuple[float, float]:
        """The watts that those servers saved against an even spread, and how many were off."""
        model, cpus = self._model, np.nan_to_num(self._model.physics.cpus) * servers
        off = self._load.off[steps].mean(axis=0)
        busy = np.nan_to_num(known_mean(self._load.history.columns["cpu_utilization"][steps], 0))
        drawn = (1 - off) * model.watts(busy) + off * model.standby_watts
        even = model.watts(model.even(((1 - off) * busy) @ cpus / cpus.sum()))
        return float((even - drawn) @ servers), float(off @ servers)

    def _share(self, saved_watts: float) -> Share:
        factors, whole = np.array(_REALISED_SHARES), self._server_watts
        if self._load.power is None:
            generic = self._model.watts(self._model.even(self._load.mean))
            factors, whole = (
                factors * _GENERIC_IDLE_FACTORS,
                generic @ self._model.physics.is_server,
            )
        share = min(saved_watts / whole, 1.0)
        low, high = sorted(share * factors)
        # Towards the whole of the servers' power, an error can add less and less.
        high = high / (1 + high - share) if share > 0 else high
        return Share(low if self._knows_demand else min(low, 0.0), share, high)


def _doubted(share: Share) -> Share:
    """A saving that is clear of the noise can shrink to nothing, but is no loss."""
    low, high = share.low - _CURVES_ERROR_SHARE, share.high + _CURVES_ERROR_SHARE
    return share._replace(low=max(low, 0.0) if share.likeliest > 0 else low, high=high)


def _is_known(values: Floats) -> Flags:
    """The nodes that have any value."""
    return np.asarray(~np.isnan(values).all(axis=0))


def _every_slot(history: History) -> Floats:
    """The steps, and times between them where they are too far apart for the planner's forecast."""
    between = np.arange(0, min(history.step_seconds, SLOTS * SLOT_SECONDS), SLOT_SECONDS)
    return (history.times[:, None] + between).ravel()
