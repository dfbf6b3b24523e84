"""Four nodes that draw 100 W idle and 300 W more when full. At the change, `d` is switched off."""

import math

from coldaisle_models.hall.readings import Reading
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.builders import locations

PLACES = locations("abcd", zone="hall")
HOUR = 3600
SAVED_KWH_PER_HOUR = 0.092
"""Its idle power, less the standby power that is assumed."""


def record(folder, changed_at, from_hour, to_hour, standby_watts=None):
    """Hours count from the change. The store keeps three days."""
    readings = []
    for step in range(12 * from_hour, 12 * to_hour):
        at, work = changed_at + 300 * step, 1.2 + 0.5 * math.sin(step / 40)
        running = "abcd" if step < 0 else "abc"
        load = work / len(running)
        reading = Reading(at, power_watts=100 + 300 * load, cpu_utilization=load)
        readings += [(node, reading) for node in running]
        if standby_watts and step >= 0:
            readings.append(("d", Reading(at, power_watts=standby_watts)))
    store = HistoryStore(folder, keep_seconds=72 * HOUR)
    store.prepare()
    store.add(readings, changed_at + to_hour * HOUR)
