"""Calls a function in a process of its own, which can be timed out and frees its memory."""

import asyncio
import os
import pickle
import pkgutil
import sys
import threading
from asyncio.subprocess import PIPE
from contextlib import suppress
from typing import Any


class WorkerError(Exception):
    """The process gave no result. The message goes on from a subject, as in "was killed"."""


async def call_in_process(function: str, argument: object, limit_seconds: float) -> Any:
    """`function` is `MODULE:NAME`, so that only the other process imports its libraries."""
    # In a session of its own, a terminal's Ctrl-C reaches only the operator, which then ends it.
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        __name__,
        function,
        stdin=PIPE,
        stdout=PIPE,
        start_new_session=True,
    )
    assert process.stdin
    assert process.stdout
    try:
        async with asyncio.timeout(limit_seconds):
            # The pipe stays open: its end is how the worker learns that the operator is gone.
            process.stdin.write(pickle.dumps(argument))
            answer = await process.stdout.read()
            code = await process.wait()
    except TimeoutError:
        raise WorkerError(f"was stopped at its limit of {limit_seconds:g} s.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.wait()
    if code < 0:
        raise WorkerError(f"was killed by signal {-code}. Out of memory?")
    if code > 0:
        raise WorkerError("crashed: see the operator's log.")
    return pickle.loads(answer)


def _serve(function: str) -> None:
    """The argument comes on standard input, and the result goes to standard output."""
    # Whatever a library prints goes to the log, and not into the result.
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    argument = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_operator, daemon=True).start()
    with answer:
        pickle.dump(pkgutil.resolve_name(function)(argument), answer)


def _exit_with_operator() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _serve(sys.argv[1])
