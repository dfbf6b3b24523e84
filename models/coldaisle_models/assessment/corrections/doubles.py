"""Servers that the readings have twice: as a host, and as a BMC that is known only by address."""

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Indexes
from coldaisle_models.support.text import is_ip


def unjoined(history: History) -> tuple[Indexes, Indexes]:
    """The hosts that report only their load, and the BMCs that each belong to one of them."""
    has_load, has_inlet, has_meter = (
        ~np.isnan(history.column(field)).all(axis=0)
        for field in ("cpu_utilization", "inlet_celsius", "power_watts")
    )
    is_unplaced = np.array([each.rack is None for each in history.locations])
    is_address = np.array([is_ip(each.node) for each in history.locations])
    has_bmc = has_inlet | has_meter
    hosts = np.flatnonzero(is_unplaced & has_load & ~has_bmc)
    return hosts, np.flatnonzero(is_unplaced & is_address & has_bmc & ~has_load)[: len(hosts)]
