"""The clock, the kubelets and the air of a hall, with a placer as its scheduler."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from coldaisle_lab.churn.workload import Job
from coldaisle_lab.halls import Air
from coldaisle_models.hall.readings import Reading
from coldaisle_models.support.arrays import Flags, Floats

START = 1_800_000_000.0
"""The Unix time at which every simulation starts."""

STEP_SECONDS = 60.0


class Placer(ABC):
    """A scheduler. It learns what a cluster would tell it, and never the truth.

    Nodes are numbered as in the hall's locations, and `now` is Unix time.
    """

    @abstractmethod
    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        """Take in a round of readings."""

    @abstractmethod
    def place(self, job: Job, fits: Flags, requested: Floats, now: float) -> int | None:
        """One of the nodes that it `fits` on, where it starts at once, or None to let it wait.

        `requested` is the share of each node's CPUs that its pods request.
        """

    def remove(self, job: Job, now: float) -> None:  # noqa: B027
        """The job has stopped."""


class Simulation:
    def __init__(self, air: Air, placer: Placer) -> None:
        self.air = air
        self.seconds = 0.0
        self.running: dict[Job, int] = {}
        """The node of each job."""
        self.waiting: list[Job] = []
        self._placer = placer
        self._cpus = air.hall.cpus
        self._requested_cores = np.zeros(len(self._cpus))
        self._core_seconds = np.zeros(len(self._cpus))
        self._counted_until: dict[Job, float] = {}

    @property
    def now(self) -> float:
        return START + self.seconds

    def run(self, jobs: Iterable[Job], seconds: float) -> Iterator[Air]:
        """Pause after each step, when the caller may score the air, change its supply or evict.

        A job that has to wait is tried again at every step, and leaves at its time all the same.
        """
        events = [(job.arrives_at, True, job) for job in jobs]
        events += [(job.leaves_at, False, job) for _, _, job in events]
        queue = deque(sorted(events, key=lambda event: event[:2]))
        self._read()
        for end in self.seconds + STEP_SECONDS * np.arange(1, round(seconds / STEP_SECONDS) + 1):
            retried, self.waiting = self.waiting, []
            for job in retried:
                self._start(job)
            while queue and queue[0][0] < end:
                self.seconds, arrives, job = queue.popleft()
                if arrives:
                    self._start(job)
                else:
                    self._stop(job)
            self._finish_step(float(end))
            yield self.air

    def evict(self, job: Job) -> None:
        """Stop a running job. It is placed again at the start of the next step."""
        self._stop(job)
        self.waiting.append(job)

    def _start(self, job: Job) -> None:
        fits = self._requested_cores + job.requested_cores <= self._cpus + 1e-9
        requested = self._requested_cores / self._cpus
        node = self._placer.place(job, fits, requested, self.now) if fits.any() else None
        if node is None:
            self.waiting.append(job)
            return
        self.running[job], self._counted_until[job] = node, self.seconds
        self._requested_cores[node] += job.requested_cores

    def _stop(self, job: Job) -> None:
        if job not in self.running:
            self.waiting.remove(job)
            return
        self._count_use(job)
        self._requested_cores[self.running.pop(job)] -= job.requested_cores
        del self._counted_until[job]
        self._placer.remove(job, self.now)

    def _count_use(self, job: Job) -> None:
        since, self._counted_until[job] = self._counted_until[job], self.seconds
        self._core_seconds[self.running[job]] += job.used_cores(since) * (self.seconds - since)

    def _finish_step(self, end: float) -> None:
        self.seconds = end
        for job in self.running:
            self._count_use(job)
        self.air.step(np.minimum(self._core_seconds / STEP_SECONDS / self._cpus, 1), STEP_SECONDS)
        self._core_seconds[:] = 0
        self._read()

    def _read(self) -> None:
        if readings := self.air.readings(self.now):
            self._placer.read(readings, self.now)
