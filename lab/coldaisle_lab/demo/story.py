"""Runs the demo on a real control plane, or else in this process."""

import asyncio
import signal

from coldaisle_lab.cluster.lab import open_control_plane, open_lab
from coldaisle_lab.cluster.processes.programs import KUBERNETES_VERSION, install_programs
from coldaisle_lab.demo.in_process import in_process
from coldaisle_lab.demo.on_cluster import on_cluster
from coldaisle_lab.demo.script import Audience, Result
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Hall


async def run_demo(hall: Hall, audience: Audience) -> Result:
    """SIGTERM cancels it, as Ctrl-C does, so that it has cleaned up by the time it exits."""
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    say = audience.say
    say(f"Getting Kubernetes {KUBERNETES_VERSION} and Prometheus (a 200 MB download, once)")
    try:
        await install_programs()
    except LabError as reason:
        say(f"No cluster: {reason}")
        say("Making the same decisions in this process instead")
        return in_process(hall, say)
    say("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
    async with open_control_plane() as plane, open_lab(plane) as lab:
        return await on_cluster(lab, hall, audience)
