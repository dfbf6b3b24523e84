"""Runs one zone's training in a process of its own, which can be timed out and frees its memory."""

import asyncio
import pickle
import sys
from asyncio.subprocess import PIPE
from collections.abc import Mapping
from contextlib import suppress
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

_WORKER = (sys.executable, "-P", "-m", "coldaisle_operator.training.worker")


@dataclass(frozen=True)
class Job:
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
    # In a session of its own, a terminal's Ctrl-C reaches only the operator, which then ends it.
    process = await asyncio.create_subprocess_exec(
        *_WORKER, stdin=PIPE, stdout=PIPE, start_new_session=True
    )
    assert process.stdin
    assert process.stdout
    limit = job.settings.training.train_timeout_seconds
    try:
        async with asyncio.timeout(limit):
            # The pipe stays open: its end is how the worker learns that the operator is gone.
            process.stdin.write(pickle.dumps(job))
            answer = await process.stdout.read()
            code = await process.wait()
    except TimeoutError:
        return Result(Outcome.FAILED, f"Training was stopped at its limit of {limit:g} s.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.wait()
    if code < 0:
        return Result(Outcome.FAILED, f"Training was killed by signal {-code}. Out of memory?")
    if code > 0:
        return Result(Outcome.FAILED, "Training crashed: see the operator's log.")
    return pickle.loads(answer)
