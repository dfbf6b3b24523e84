"""A private folder, free ports and the processes that use them, none of which outlives the lab."""

import asyncio
import inspect
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp

from coldaisle_lab.cluster.processes import janitor
from coldaisle_lab.errors import LabError

LOOPBACK = "127.0.0.1"
WAIT_SECONDS = 90.0
LONG_WAIT_SECONDS = 300.0
"""For training, and for a thousand pods."""

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 30.0


class Process:
    """A program that can be stopped and started again with the same arguments."""

    def __init__(
        self, log_file: Path, command: Sequence[str | Path], env: Mapping[str, str], group: int
    ) -> None:
        self.name = log_file.stem
        self._log_file = log_file
        self._command = command
        self._env = env
        self._group = group
        self.is_restarted = False
        """If it ends by itself, `check` starts it again, as a kubelet would."""
        self.restarts = 0
        self.start()

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def log(self, last_lines: int = 0) -> str:
        return "\n".join(self._log_file.read_text(errors="replace").splitlines()[-last_lines:])

    def start(self) -> None:
        self._wanted = True
        with self._log_file.open("ab") as log:
            self._popen = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._log_file.parent,
                env=self._env,
                process_group=self._group,
            )

    async def stop(self) -> int:
        """SIGTERM, as a kubelet sends it. Returns the exit status."""
        self._wanted = False
        self._popen.terminate()
        try:
            return await asyncio.to_thread(self._popen.wait, _GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            raise LabError(f"{self.name} ignored SIGTERM. Its log ends:\n{self.log(20)}") from None

    def kill(self) -> None:
        self._wanted = False
        self._popen.kill()
        self._popen.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep its sockets open, but let it answer nothing."""
        self._popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._popen.send_signal(signal.SIGCONT)

    def check(self) -> None:
        if self._wanted and self.is_restarted and not self.running:
            self.restarts += 1
            self.start()
        elif self._wanted and not self.running:
            status = self._popen.returncode
            raise LabError(f"{self.name} ended with status {status}. Its log ends:\n{self.log(20)}")


class Workspace:
    def __init__(
        self, folder: Path, group: int, cleanup: ExitStack, outer: "Workspace | None"
    ) -> None:
        self.folder = folder
        self.processes: list[Process] = []
        self._group = group
        self._cleanup = cleanup
        self._outer = outer

    def free_port(self) -> int:
        """The port stays reserved: servers can bind it, but the kernel hands it to nobody else."""
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        return holder.getsockname()[1]

    def write(self, name: str, text: str) -> Path:
        file = self.folder / name
        file.write_text(text)
        return file

    def start(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> Process:
        # Nothing may lead a program to the user's own cluster, etcd or proxy.
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("KUBE", "ETCD", "COLDAISLE")) and "proxy" not in key.lower()
        }
        env = {**inherited, "HOME": str(self.folder), "TMPDIR": str(self.folder), **(env or {})}
        process = Process(self.folder / f"{name}.log", command, env, self._group)
        self._cleanup.callback(process.kill)
        self.processes.append(process)
        return process

    def check(self) -> None:
        """Raise if a program has ended without being told to."""
        if self._outer:
            self._outer.check()
        for process in self.processes:
            process.check()

    async def wait_for(
        self, condition: Callable[[], object], what: str, seconds: float = WAIT_SECONDS
    ) -> Any:
        """The first true result of the condition, which may be async. Fails if a program dies."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.check()
            outcome = condition()
            if result := await outcome if inspect.isawaitable(outcome) else outcome:
                return result
            await asyncio.sleep(_POLL_SECONDS)
        logs = "".join(f"\n\n{each.name}'s log ends:\n{each.log(8)}" for each in self.processes)
        raise LabError(f"gave up after {seconds:g} s of waiting for {what}{logs}")

    async def wait_until_ok(self, url: str, seconds: float = WAIT_SECONDS) -> None:
        """Programs make their own certificates, which are not checked here."""
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:

            async def answers() -> bool:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get(url, ssl=False) as reply:
                        return reply.ok
                return False

            await self.wait_for(answers, url, seconds)


@contextmanager
def open_workspace(outer: Workspace | None = None) -> Iterator[Workspace]:
    """The processes of `outer` are watched too, but left running."""
    with ExitStack() as cleanup:
        # In a group of its own, so that a signal to the lab's whole group spares it.
        keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        assert keeper.stdout
        cleanup.callback(keeper.communicate)
        group, _, folder = keeper.stdout.readline().rstrip("\n").partition(" ")
        if not folder:
            raise LabError("cannot make a temporary folder")
        yield Workspace(Path(folder), int(group), cleanup, outer)
