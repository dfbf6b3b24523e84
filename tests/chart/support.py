"""The commands that a user would type, against a lab's API server."""

import asyncio
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Shell:
    def __init__(self, plane, kubeconfig=None):
        self._env = {
            **os.environ,
            "PATH": f"{plane.programs}:{os.environ['PATH']}",
            "HOME": str(plane.workspace.folder),
            "KUBECONFIG": str(kubeconfig or plane.kubeconfig),
        }

    async def attempt(self, line):
        command = ["bash", "-o", "pipefail", "-ec", line]
        return await asyncio.to_thread(
            subprocess.run, command, cwd=ROOT, env=self._env, capture_output=True, text=True
        )

    async def __call__(self, line):
        done = await self.attempt(line)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
