"""Servers that the readings have twice: as a host, and as a BMC that is known only by address."""

from ipaddress import ip_address

import numpy as np

from coldaisle_models.arrays import Indexes
from coldaisle_models.history import History


def unjoined(history: History) -> tuple[Indexes, Indexes]:
    """The hosts that report only their load, and the BMCs that each belong to one of them."""
    has_load, has_inlet, has_meter = (
        ~np.isnan(history.column(field)).all(axis=0)
        for field in ("cpu_utilization", "inlet_celsius", "power_watts")
    )
    is_unplaced = np.array([each.rack is None for each in history.locations])
    is_address = np.array([_is_address(each.node) for each in history.locations])
    has_bmc = has_inlet | has_meter
    hosts = np.flatnonzero(is_unplaced & has_load & ~has_bmc)
    return hosts, np.flatnonzero(is_unplaced & is_address & has_bmc & ~has_load)[: len(hosts)]


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
