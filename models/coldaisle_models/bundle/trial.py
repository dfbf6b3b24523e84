"""A process that runs the bundle on its standard input under limits, and prints any objection.

A graph of a few bytes can ask for terabytes or loop for ever, and onnxruntime cannot be stopped
inside an operator. So a bundle is tried where that ends nothing but the trial.
"""

import os
import resource
import signal
import sys
from collections.abc import Callable

import numpy as np

from coldaisle_models.bundle.archive import MAX_BUNDLE_BYTES, Bundle
from coldaisle_models.bundle.manifest import Q_FEATURES
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import BundleError

_SPARE_BYTES = 384 * 2**20
_COPIES_WHILE_LOADING = 4
_LOAD_SECONDS = 2.0
_LOAD_SECONDS_PER_BYTE = 1e-7
_ROWS = 16
# A trained zone of 1,000 nodes needs 2 ms for these rows.
_RUN_SECONDS = 0.1
_RUN_SECONDS_PER_NODE = 1e-4


def main() -> None:
    try:
        _try(sys.stdin.buffer.read())
    except Exception as error:  # Those of onnxruntime and zipfile have no narrower base.
        is_too_large = isinstance(error, MemoryError) or "alloc" in str(error).lower()
        sys.stdout.write("it needs too much memory" if is_too_large else str(error) or repr(error))
        sys.exit(os.EX_DATAERR)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)  # The interpreter takes longer to exit than a run.


def _try(archive: bytes) -> None:
    _allow(MAX_BUNDLE_BYTES + len(archive), _load_seconds(MAX_BUNDLE_BYTES))
    bundle = Bundle.from_archive(archive)
    size_bytes = sum(map(len, bundle.graphs.values()))
    _allow(_COPIES_WHILE_LOADING * size_bytes, _load_seconds(size_bytes))
    model, nodes = ZoneModel(bundle), len(bundle.manifest.locations)

    def run(name: str, graph: Callable[[Floats], Floats], rows: Floats, *shape: int) -> None:
        for batch in (rows[:1], rows):
            signal.setitimer(signal.ITIMER_PROF, _RUN_SECONDS + _RUN_SECONDS_PER_NODE * nodes)
            values = graph(batch)
            if values.shape != (len(batch), *shape) or not np.isfinite(values).all():
                raise BundleError(f"{name}.onnx does not give a finite value at every load")

    loads = np.linspace(0, 1, _ROWS)[:, None]
    if model.power:
        inputs = np.repeat(model.power.typical[None], _ROWS, axis=0)
        inputs[:, :, 0] = loads
        run("power", model.power.watts, inputs, nodes)
    if inlet := model.inlet:
        sensed = np.array(inlet.manifest.sensed)
        watts = 2 * loads * inlet.typical_watts
        run("inlet", lambda batch: inlet.rise_kelvin(batch)[:, sensed], watts, sensed.sum())
    if model.q_network:
        run(
            "policy",
            model.q_network,
            np.linspace(0, 1, nodes).repeat(Q_FEATURES).reshape(nodes, -1),
        )


def _load_seconds(size_bytes: int) -> float:
    return _LOAD_SECONDS + _LOAD_SECONDS_PER_BYTE * size_bytes


def _allow(size_bytes: int, cpu_seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    if sys.platform == "linux":  # Elsewhere the limit does not cover mapped memory.
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (_SPARE_BYTES + size_bytes, hard))


if __name__ == "__main__":
    main()
