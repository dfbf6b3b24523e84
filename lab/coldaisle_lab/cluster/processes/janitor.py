"""A process that makes a folder and a process group, and ends both when its input closes.

The kernel closes that input however the lab ends, even by SIGKILL.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # A group exists only while it has a member, and the janitor must outlive it.
    anchor = subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0)
    folder = tempfile.mkdtemp(prefix="coldaisle-lab-")
    try:
        print(anchor.pid, folder, flush=True)
        sys.stdin.read()
    finally:
        os.killpg(anchor.pid, signal.SIGKILL)
        anchor.wait()
        # A dying program can add one last file behind the first pass.
        shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
