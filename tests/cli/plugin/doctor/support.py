"""Looks at the lab's cluster as the doctor does, and pastes what it prints into a shell."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from coldaisle.plugin.doctor.collect.cluster import take_snapshot
from coldaisle.plugin.doctor.diagnosis import CHECKS, diagnose
from coldaisle.plugin.doctor.findings import OK
from coldaisle.plugin.doctor.shell import Shell
from coldaisle_cluster.chart import chart_folder


def by_reason(diagnosis):
    findings = (each for result in diagnosis.checks for each in result.findings)
    return {each.reason: each for each in findings if each.severity != OK}


class Doctor:
    def __init__(self, lab):
        self.lab = lab
        self.shell = Shell(lab.plane.kubeconfig, "lab")

    async def diagnosis(self, checks=CHECKS, seconds_later=0):
        snapshot = await take_snapshot(self.lab.api, self.shell, ["default"])
        return diagnose(replace(snapshot, now=snapshot.now + seconds_later), checks)

    async def findings(self, **how):
        return by_reason(await self.diagnosis(**how))

    async def shows(self, reason, objects=None):
        async def found():
            finding = (await self.findings()).get(reason)
            return finding and objects in (None, finding.objects) and finding

        return await self.lab.wait_for(found, reason)

    async def is_rid_of(self, *reasons):
        async def gone():
            return (await self.findings()).keys().isdisjoint(reasons)

        await self.lab.wait_for(gone, f"{reasons} to go")

    async def fix(self, reason, **variables):
        """The finding, whose commands have made it go."""
        finding = await self.shows(reason)
        await self.paste(*finding.commands, **variables)
        await self.is_rid_of(reason)
        return finding

    async def paste(self, *commands, **variables):
        """No KUBECONFIG is set, so a command works only if it names the cluster itself."""
        folders = self.lab.plane.programs, Path(sys.executable).parent, os.defpath
        home = self.lab.workspace.folder
        env = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(home), **variables}
        shell = ["sh", "-ec", "\n".join(commands)]
        done = await asyncio.to_thread(
            subprocess.run, shell, env=env, cwd=home, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    async def kubectl(self, *words):
        await self.paste(self.shell.kubectl(*words))

    @asynccontextmanager
    async def installed(self, name, namespace, *flags):
        words = ("install", name, str(chart_folder()), "-n", namespace, "--create-namespace")
        await self.paste(self.shell.helm(*words, "--skip-crds", *flags))
        try:
            yield
        finally:
            await self.paste(
                self.shell.helm("uninstall", name, "-n", namespace, "--ignore-not-found")
            )
