"""Reading history from Prometheus without a cluster, and telling the user what was found."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import polars as pl
from rich.progress import track

from coldaisle.arguments.inputs import load_topology, read_options
from coldaisle.arguments.times import parse_time
from coldaisle.console import stderr, warn
from coldaisle_models.files.telemetry.file import LAYOUT, Telemetry
from coldaisle_models.files.telemetry.units import without_fahrenheit
from coldaisle_models.files.topology import LAYOUT as TOPOLOGY
from coldaisle_models.hall.readings import RECORDED
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import some_of
from coldaisle_operator.sources.history import HistoryReader, spread, steps_between, survey
from coldaisle_operator.sources.matching.by_correlation import paired_bmcs, with_bmcs
from coldaisle_operator.sources.matching.names import Directory, Machine
from coldaisle_operator.sources.matching.roster import LAYOUT as NAMES
from coldaisle_operator.sources.matching.roster import read_names, with_addresses, with_strangers
from coldaisle_operator.sources.queries.feeds import build_feeds, passed_over
from coldaisle_operator.sources.queries.prometheus import Prometheus, PrometheusError
from coldaisle_operator.sources.queries.source import MAIN_FIELDS, Source

_NAMES_SHOWN = 20
_PROGRESS_LINES = 10
_SENSOR_OPTIONS = {"inlet_celsius": "--inlet-sensor", "power_watts": "--power-sensor"}
_HOW_TO_MAP = "Give --names FILE, a CSV file with the columns node and bmc."


def parse_steps(since: str, until: str | None, step_seconds: int) -> range:
    now = time.time()
    end = min(now, parse_time("--until", until, now)) if until else now
    steps = steps_between(max(0, parse_time("--since", since, now)), end, step_seconds)
    if not steps:
        raise InputError(f"no step of {step_seconds} s lies between --since and --until")
    return steps


class PrometheusHistory:
    """Readings from Prometheus, of the topology's nodes or else of those that the series name."""

    def __init__(
        self,
        source: Source,
        steps: range,
        topology: Path | None,
        names: Path | None,
        columns: Sequence[str] | None = None,
    ) -> None:
        options = read_options(
            columns, None, TOPOLOGY if topology else None, NAMES if names else None
        )
        listed = load_topology(topology, options) if topology else []
        machines = {each.node: each for each in (read_names(names, options) if names else ())}
        if topology:
            _warn(f"in {names} but not in {topology}", machines.keys() - {e.node for e in listed})
            machines = {
                each.node: replace(machines.get(each.node, Machine(each.node)), zone=each.zone)
                for each in listed
            }
        self._has_topology = topology is not None
        self._feeds = feeds = build_feeds(source, machines.values(), RECORDED)
        self._prometheus, self._steps = Prometheus(source), steps

        stderr.print(f"Looking for series in {self._prometheus.url}")
        known = with_addresses(self._prometheus, [*machines.values()], steps, may_add=not topology)
        found = survey(self._prometheus, feeds, steps)
        everyone = with_strangers(known, found, source.node_label)
        _check_size(len(known if topology else everyone) * len(steps))
        directory, unlisted = Directory(everyone, source.node_label), everyone[len(known) :]
        if bmcs := paired_bmcs(self._prometheus, found, directory, unlisted, steps):
            pairs = [f"{bmc.node} to {host}" for host, bmc in sorted(bmcs.items())]
            stderr.print(
                f"Joined {len(pairs):,} BMCs to the hosts whose CPU use their power follows: "
                f"{some_of(pairs, _NAMES_SHOWN)}"
            )
        known = with_bmcs(known if topology else everyone, bmcs)
        self.locations = listed or [Location(node=machine.node) for machine in known]
        directory = Directory(known, source.node_label)
        self._reader = HistoryReader(self._prometheus, found, directory, directory.machines)

    def frames(self) -> Iterator[pl.DataFrame]:
        """Rows in time order. It is an error if there are none."""
        rows = 0
        for stretch in _with_progress(self._reader.stretches(self._steps)):
            frame = self._reader.read(stretch, with_off=True)
            rows += frame.height
            yield frame
        self._tell_findings()
        if not rows:
            raise InputError(self._why_empty())

    def telemetry(self) -> Telemetry:
        node = pl.col("node").cast(pl.Categorical)
        frame = pl.concat(each.with_columns(node) for each in self.frames())
        if not self._has_topology:
            # As from a file, there is no node but those that have a row.
            self.locations = [Location(node=node) for node in frame["node"].unique()]
        set_aside = self._reader.findings.set_aside
        frame, fahrenheit = without_fahrenheit(frame)
        return Telemetry(
            frame, frame, {f: n.total() for f, n in set_aside.items() if n}, fahrenheit
        )

    def _tell_findings(self) -> None:
        findings, nodes = self._reader.findings, {each.node for each in self.locations}
        for field in dict.fromkeys([*MAIN_FIELDS, *self._reader.fields]):
            if exporters := Counter(findings.exporters[field].values()):
                origins = ", ".join(f"{count:,} from {name}" for name, count in exporters.items())
                stderr.print(f"{field}: {exporters.total():,} of {len(nodes):,} nodes ({origins})")
            elif field in MAIN_FIELDS or not findings.unmatched[field]:
                stderr.print(f"{field}: none found")
            if bad := findings.set_aside[field]:
                _warn(f"{bad.total():,} values of {field} were set aside, from", set(bad))
            if exporters and field in MAIN_FIELDS:
                _warn(f"no {field} for", nodes - findings.exporters[field].keys())
            if field in _SENSOR_OPTIONS and len(findings.exporters[field]) < max(len(nodes), 1):
                self._tell_passed_over(field)
        if unmatched := set().union(*findings.unmatched.values()):
            _warn("left out, as these series fit no node, or several", unmatched, _HOW_TO_MAP)
        inlets, cpus = (set(findings.exporters[f]) for f in ("inlet_celsius", "cpu_utilization"))
        if inlets - cpus and cpus - inlets:
            apart = len(inlets - cpus)
            warn(
                f"{apart:,} of {len(inlets):,} inlets could not be joined to a node's "
                f"CPU, so they say nothing about placement. {_HOW_TO_MAP}"
            )

    def _tell_passed_over(self, field: str) -> None:
        ask = partial(self._prometheus.range, steps=spread(self._steps))
        # It only helps to word a message, and a failure costs no reading.
        with suppress(PrometheusError):
            _warn(
                f"sensors passed over for {field}, as their names are not known",
                passed_over(self._feeds, field, ask),
                f"If one of them is right, give {_SENSOR_OPTIONS[field]} NAME.",
            )

    def _why_empty(self) -> str:
        if any(self._reader.findings.unmatched.values()):
            return f"no series in {self._prometheus.url} fits a node"
        start, end = (datetime.fromtimestamp(self._steps[at], UTC) for at in (0, -1))
        return (
            f"{self._prometheus.url} has no readings of a known exporter from {start:%F %R} to "
            f"{end:%F %R} UTC. Check the URL and the tenant, or give --query FIELD=PROMQL."
        )


def _check_size(rows: int) -> None:
    if rows > LAYOUT.limit.lines:
        raise InputError(
            f"that is {rows:,} rows, and the limit is {LAYOUT.limit.lines:,}: "
            "shorten --since, or lengthen --step-seconds"
        )


def _with_progress(stretches: Sequence[range]) -> Iterator[range]:
    if stderr.is_terminal:
        yield from track(stretches, "Reading history", console=stderr, transient=True)
        return
    for done, stretch in enumerate(stretches):
        if done % (len(stretches) // _PROGRESS_LINES + 1) == 0:
            stderr.print(f"Reading history, part {done + 1} of {len(stretches)}")
        yield stretch


def _warn(problem: str, names: set[str], advice: str = "") -> None:
    if names:
        warn(f"{problem}: {some_of(sorted(names), _NAMES_SHOWN)}. {advice}".rstrip())
