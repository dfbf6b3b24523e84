"""Fixtures with real programs. They skip where those cannot be had, except in CI."""

import asyncio
import os

import pytest

from coldaisle_lab.cluster.control_plane import ControlPlane
from coldaisle_lab.cluster.lab import open_lab
from coldaisle_lab.cluster.processes.programs import install_programs
from coldaisle_lab.cluster.processes.workspace import open_workspace
from coldaisle_lab.errors import LabError


def pytest_collection_modifyitems(items):
    for item in items:
        if "programs" in item.fixturenames:
            item.add_marker("programs")


@pytest.fixture(scope="session")
def programs():
    """The folder with helm, kubectl, Prometheus and the control plane's programs."""
    try:
        return asyncio.run(install_programs())
    except LabError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def control_plane(programs):
    with open_workspace() as workspace:
        plane = ControlPlane(programs, workspace)
        asyncio.run(plane.start())
        yield plane


@pytest.fixture
async def lab(control_plane):
    """An empty cluster. Whatever a test starts on it is killed afterwards."""
    async with open_lab(control_plane) as lab:
        # On a busy machine an answer can take over a second, and the pod would then go anywhere.
        lab.extender_timeout = "30s"
        yield lab
        # pytest shows these when the test has failed.
        for process in lab.workspace.processes:
            print(f"--- {process.name}\n{process.log(last_lines=40)}")
        lab.workspace.check()
