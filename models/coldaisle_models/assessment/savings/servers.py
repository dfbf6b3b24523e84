"""What a zone's servers draw today."""

import numpy as np

from coldaisle_models.assessment.corrections.doubles import unjoined
from coldaisle_models.assessment.savings.findings import ServerPower
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import generic_watts
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.power.metering import working_meters


def server_power(history: History, node_watts: float | None) -> ServerPower | None:
    """A node without a working meter draws `node_watts`. Without that, one that reports load draws
    what the usual metered node does, or else what a generic server would."""
    cpu = history.column("cpu_utilization")
    metered = np.full(len(history.locations), np.nan)
    if "power_watts" in history.columns:
        for meter in working_meters(history.locations, history.columns["power_watts"], cpu):
            metered[list(meter.nodes)] = np.nanmean(meter.watts)
    has_meter, load = ~np.isnan(metered), known_mean(cpu, axis=0)
    if node_watts is not None:
        guessed = np.full(len(load), node_watts, float)
    elif has_meter.any():
        guessed = np.where(np.isnan(load), np.nan, np.nanmedian(metered))
    else:
        guessed = generic_watts(history.locations, load)
    hosts, bmcs = unjoined(history)
    guessed[hosts[: has_meter[bmcs].sum()]] = np.nan
    guessed[bmcs] = np.nan
    assumed = guessed[~has_meter & ~np.isnan(guessed)]
    if not (has_meter.any() or len(assumed)):
        return None
    return ServerPower(
        metered_nodes=int(has_meter.sum()),
        metered_watts=np.nansum(metered),
        assumed_nodes=len(assumed),
        assumed_watts=assumed.sum(),
    )
