"""The operator's shared parts, without a cluster."""

import time
from types import SimpleNamespace

from coldaisle_cluster.api.timing import DEFAULT_TIMING
from coldaisle_operator.context import Operator
from coldaisle_operator.settings import Settings


def offline_api(clock=time.time):
    def now():
        return clock()

    now.skew_seconds = 0.0
    return SimpleNamespace(clock=now, timing=DEFAULT_TIMING)


def informed_operator(api=None, **settings):
    operator = Operator(api or offline_api(), Settings(**settings))
    operator.is_informed = operator.is_placing = True
    return operator
