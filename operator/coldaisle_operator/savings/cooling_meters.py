"""Notices a cooling meter that failed before the readings of one count begin."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_operator.sources.history import steps_between
from coldaisle_operator.sources.queries.feeds import OwnFeed, build_feeds
from coldaisle_operator.sources.queries.prometheus import Prometheus
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.sources.totals import without_replica

_FIELD = "cooling_watts"


@dataclass
class CoolingMeterCheck:
    source: Source | None
    zone: str
    fitted: int = 0
    """The most meters that have usually answered in any history so far."""

    def without_partial_sums(self, history: History) -> History:
        """The history with unknown cooling wherever fewer meters answered than are fitted."""
        if not self.source or _FIELD not in history.columns:
            return history
        first, step = history.times[0], history.step_seconds
        steps = steps_between(first - step, history.times[-1], step)
        answering = defaultdict(set)
        for feed in build_feeds(self.source):
            if isinstance(feed, OwnFeed) and feed.field == _FIELD:
                for series in Prometheus(self.source).range(feed.promql, steps):
                    if (feed.zone or series["metric"].get("zone", self.zone)) == self.zone:
                        for at, _ in series["values"]:
                            answering[at].add((feed, without_replica(series["metric"])))
        counts = np.interp(history.times, steps, [len(answering[at]) for at in steps])
        self.fitted = max(self.fitted, int(np.median(counts[counts > 0])) if counts.any() else 0)
        is_whole = (counts >= self.fitted)[:, None]
        return history.with_column(_FIELD, np.where(is_whole, history.columns[_FIELD], np.nan))
