"""Nothing that the lab starts outlives it."""

import os
import select
import signal
import socket
import subprocess
import sys

import pytest

from coldaisle_lab.cluster.processes.workspace import LOOPBACK, open_workspace
from coldaisle_lab.errors import LabError

# The program and its own child hold a FIFO open, which reads as ended once both are gone.
OWNER = """
import sys
from coldaisle_lab.cluster.processes.workspace import open_workspace

with open_workspace() as workspace:
    script = 'trap "" TERM; exec >"$0"; sleep 600 & echo started; wait'
    workspace.start("stubborn", ["sh", "-c", script, sys.argv[1]])
    sys.stdin.read()
"""


@pytest.mark.parametrize("end", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_programs_and_folder_go_however_the_owner_ends(tmp_path, end):
    fifo, temporary = tmp_path / "fifo", tmp_path / "tmp"
    os.mkfifo(fifo)
    temporary.mkdir()
    owner = subprocess.Popen(
        [sys.executable, "-c", OWNER, fifo],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(temporary)},
        process_group=0,
    )
    with fifo.open("rb", buffering=0) as programs:
        assert programs.readline() == b"started\n"
        (folder,) = temporary.iterdir()
        assert folder.stat().st_mode & 0o077 == 0

        if end:
            os.killpg(owner.pid, end)
        # The janitor shares the owner's standard error, so this waits for both.
        owner.communicate(timeout=60)

        assert select.select([programs], [], [], 60)[0]
        assert programs.read() == b""
    assert not folder.exists()


async def test_a_program_that_dies_ends_any_wait_with_its_log():
    with open_workspace() as outer, open_workspace(outer) as workspace:
        outer.start("doomed", ["sh", "-c", "echo out of disk; exit 3"])
        with pytest.raises(LabError, match=r"doomed ended with status 3[\s\S]*out of disk"):
            await workspace.wait_for(lambda: False, "nothing")


async def test_a_wait_that_runs_out_names_its_subject_and_not_a_program_that_was_stopped():
    with open_workspace() as workspace:
        await workspace.start("sleeper", ["sleep", "600"]).stop()
        with pytest.raises(LabError, match="of waiting for the moon"):
            await workspace.wait_for(lambda: False, "the moon", seconds=0.01)


async def test_programs_do_not_learn_of_the_users_cluster(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "production")
    with open_workspace() as workspace:
        process = workspace.start("env", ["sh", "-c", 'echo "[$KUBECONFIG]"; sleep 600'])
        assert await workspace.wait_for(process.log, "its output") == "[]"


@pytest.mark.skipif(sys.platform != "linux", reason="the control plane runs only on Linux")
def test_a_reserved_port_can_be_served_but_not_taken():
    with open_workspace() as workspace, socket.socket() as stranger:
        address = LOOPBACK, workspace.free_port()
        with pytest.raises(OSError, match="in use"):
            stranger.bind(address)
        socket.create_server(address).close()
