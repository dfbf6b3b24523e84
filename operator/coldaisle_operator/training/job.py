"""Runs one zone's training in a process of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coldaisle_cluster.resources import TrainingInputs
from coldaisle_models.advice.records import Incident
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.hall.history import StaleSpan
from coldaisle_models.hall.topology import Location
from coldaisle_models.training.online import Kept
from coldaisle_operator.settings import Settings
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.training.model_status import Outcome
from coldaisle_operator.worker import WorkerError, call_in_process

TRAIN = "coldaisle_operator.training.run:train"


@dataclass(frozen=True)
class Job:
    """All that one zone's training run is given."""

    settings: Settings
    locations: tuple[Location, ...]
    inputs: TrainingInputs
    current: Kept | None
    """What training goes on from, and must not be worse than."""
    machines: tuple[Machine, ...]
    """Those of every zone, to tell whose a series is."""
    now: float
    incidents: tuple[Incident, ...] = ()
    """The times of failed cooling, which say nothing about the zone as it should be."""
    outdated: Mapping[str, Kept] = field(default_factory=dict)
    """The versions that may fit again."""


@dataclass(frozen=True)
class Result:
    """How a training run ended."""

    outcome: Outcome
    message: str
    bundle: Bundle | None = None
    """What to publish."""
    reused: str | None = None
    """Or the version to return to."""
    stale: tuple[StaleSpan, ...] = ()
    """What later runs must leave out, if they go on from either."""
    has_changed: bool = False
    """Whether the hall is no longer the one that the current version describes."""


async def run_job(job: Job) -> Result:
    try:
        limit_seconds = job.settings.training.train_timeout_seconds
        result: Result = await call_in_process(TRAIN, job, limit_seconds)
    except WorkerError as error:
        return Result(Outcome.FAILED, f"Training {error}")
    return result
