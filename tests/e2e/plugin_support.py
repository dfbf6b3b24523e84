"""Runs the plugin as users do: through the real kubectl."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path


def _environment(lab, kubeconfig=None):
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "KUBECONFIG": str(kubeconfig or lab.plane.kubeconfig),
        # kubectl caches discovery there.
        "HOME": str(lab.workspace.folder),
    }


async def kubectl(lab, *arguments, kubeconfig=None):
    command, env = [lab.plane.programs / "kubectl", *arguments], _environment(lab, kubeconfig)
    return await asyncio.to_thread(
        subprocess.run, command, env=env, capture_output=True, encoding="utf-8"
    )


async def plugin(lab, *arguments, kubeconfig=None):
    return await kubectl(lab, "coldaisle", *arguments, kubeconfig=kubeconfig)


async def start_plugin(lab, *arguments):
    """For a command that goes on. kubectl becomes the plugin, so a signal reaches it."""
    return await asyncio.create_subprocess_exec(
        lab.plane.programs / "kubectl",
        "coldaisle",
        *arguments,
        env=_environment(lab),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
