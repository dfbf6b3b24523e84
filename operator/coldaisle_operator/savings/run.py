"""What happens inside the counting process."""

import io
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

import numpy as np

from coldaisle_cluster.resources.savings import SavingsStatus
from coldaisle_models.support.errors import InputError, TooLittleDataError
from coldaisle_models.verification.saving import zone_saving
from coldaisle_models.verification.totals import (
    BASELINE_SECONDS,
    FIELDS,
    HOUR,
    HOUR_SECONDS,
    Hours,
    Totals,
    hourly_totals,
)
from coldaisle_operator.savings.cooling_meters import CoolingMeterCheck
from coldaisle_operator.savings.job import Account, Job
from coldaisle_operator.telemetry.zone_history import load_history

_WINDOW = timedelta(days=1)
"""So much is read at once, which bounds the memory that a large zone takes."""
_MOST_WINDOWS = 30
_LEAD_SECONDS = 6 * HOUR_SECONDS
"""Read before each window, to show the nodes' power curves and how any of them fell silent."""
_STEP_SECONDS = 300.0


def count(job: Job) -> Account | str:
    """The account with more hours, or why the readings could not be had."""
    try:
        return _count(job)
    except InputError as error:
        return str(error)


def _count(job: Job) -> Account:
    changed_at, account = job.changed_at.timestamp(), job.account
    hours = _unpack(account.hours) if account else np.zeros(0, HOUR)
    since = job.changed_at - timedelta(seconds=BASELINE_SECONDS)
    hours = hours[hours["start"] >= since.timestamp()]
    meters = CoolingMeterCheck(job.settings.source, job.locations[0].zone)
    if account and account.status.changed_at == job.changed_at:
        since, meters.fitted = account.status.counted_until, account.cooling_meters
    until = min(job.until, since + _MOST_WINDOWS * _WINDOW)
    nodes: Mapping[str, tuple[str, ...]] = {}
    while since < until:
        end = min(since + _WINDOW, until)
        if totals := _read(job, meters, since.timestamp(), end.timestamp()):
            hours, nodes = _merged(hours, totals.hours), totals.nodes
        since = end

    counted = Totals(hours[hours["start"] < until.timestamp()], nodes)
    saving = zone_saving(job.locations[0].zone, counted, changed_at)
    low, high = saving.saved_kwh_range or (None, None)
    kwh = {
        "saved_kwh": saving.saved_kwh,
        "low_kwh": low,
        "high_kwh": high,
        "baseline_kwh": saving.baseline_kwh,
    }
    status = SavingsStatus(
        changed_at=job.changed_at,
        counted_until=until,
        verdict=saving.verdict,
        scope=saving.scope,
        caveats=tuple(each.message for each in saving.caveats),
        **{name: round(value, 3) for name, value in kwh.items() if value is not None},
    )
    return Account(hours=_pack(hours), cooling_meters=meters.fitted, status=status)


def _read(job: Job, meters: CoolingMeterCheck, start: float, end: float) -> Totals | None:
    settings = replace(
        job.settings,
        history_hours=(end - start + _LEAD_SECONDS) / HOUR_SECONDS,
        history_step_seconds=_STEP_SECONDS,
    )
    try:
        history = load_history(settings, job.locations, job.machines, end, FIELDS)
    except TooLittleDataError:
        return None
    history = history.during(history.times < end)
    if not (history.times >= start).any():
        return None
    history = meters.without_partial_sums(history)
    stopped = [node for node, at in job.stopped_at.items() if at <= end]
    totals = hourly_totals(history, job.changed_at.timestamp(), is_whole=False, stopped=stopped)
    return replace(totals, hours=totals.hours[totals.hours["start"] >= start])


def _merged(old: Hours, new: Hours) -> Hours:
    """Old hours stay where there are no new ones, as the readings behind them may be gone."""
    starts, ends = old["start"][:, None], (old["start"] + old["seconds"])[:, None]
    overlaps = (starts < new["start"] + new["seconds"]) & (ends > new["start"])
    return np.sort(np.r_[old[~overlaps.any(axis=1)], new], order="start")


def _pack(hours: Hours) -> bytes:
    arrays = {
        name: hours[name].astype(float if name == "start" else np.float32)
        for name in HOUR.names or ()
    }
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def _unpack(packed: bytes) -> Hours:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return np.rec.fromarrays([arrays[name] for name in HOUR.names or ()], HOUR).view(np.ndarray)
