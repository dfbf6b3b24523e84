"""Has a bundle tried in a process of its own, before this one runs it."""

import asyncio
import hashlib
import os
import signal
import sys
from asyncio.subprocess import PIPE
from collections import deque
from contextlib import suppress
from textwrap import shorten

from coldaisle_cluster.api.client import OutageError
from coldaisle_models.support.errors import BundleError

_TRIAL = (sys.executable, "-P", "-m", "coldaisle_models.bundle.trial")
_WAIT_SECONDS = 120.0
_CRASHES = (signal.SIGABRT, signal.SIGFPE, signal.SIGSEGV)

_passed: deque[bytes] = deque(maxlen=1000)


async def try_archive(archive: bytes) -> None:
    """Raises `BundleError` if the bundle is at fault, and `OutageError` if this host may be."""
    digest = hashlib.sha256(archive).digest()
    if digest in _passed:
        return
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            objection, status = await _run(archive)
    except OSError as error:
        raise OutageError(f"its trial could not be run: {str(error) or 'timed out'}") from None
    # Output alone condemns nothing: a library or an injected agent may print too.
    if status == os.EX_DATAERR:
        raise BundleError(shorten(objection, 300))
    if status == -signal.SIGPROF:
        raise BundleError("it is too slow to load or to run")
    if -status in _CRASHES:
        raise BundleError("it crashes onnxruntime")
    if status:
        raise OutageError(f"its trial ended with status {status}")
    _passed.append(digest)


async def _run(archive: bytes) -> tuple[str, int]:
    # Each of BLAS's threads would take from the trial's memory and CPU time.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    process = await asyncio.create_subprocess_exec(
        *_TRIAL, stdin=PIPE, stdout=PIPE, env=environment
    )
    try:
        objection, _ = await process.communicate(archive)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        status = await process.wait()
    return objection.decode(errors="replace"), status
