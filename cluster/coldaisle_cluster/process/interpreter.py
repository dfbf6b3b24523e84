"""Python's defaults suit short scripts. These suit a process that holds a large cluster."""

import gc
import sys

from threadpoolctl import threadpool_limits

_YOUNG_OBJECTS = 50_000
"""A page of pods is more than 100,000 objects that live for a moment. At the default of 700 they
grow old in that moment, and every few pages the whole heap is searched for cycles."""

_SWITCH_SECONDS = 0.0005
"""While a thread computes, the event loop waits this long after each read from a socket."""


def tune_interpreter() -> None:
    """Call it once the modules are imported: they are never searched for cycles again."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # More threads would spin between products, and take the cores that the scheduler needs.
    threadpool_limits(1)
