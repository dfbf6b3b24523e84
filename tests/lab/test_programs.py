"""The cache of programs, with the download replaced: the `programs` fixture does a real one."""

import asyncio
from types import SimpleNamespace

import pytest

from coldaisle_lab.cluster.processes import programs
from coldaisle_lab.cluster.processes.programs import install_programs
from coldaisle_lab.errors import LabError


@pytest.fixture
def download(monkeypatch, tmp_path):
    state = SimpleNamespace(count=0, error=None)

    async def solve(*_, **__):
        return []

    async def install(_, prefix, **__):
        state.count += 1
        (prefix / "bin").mkdir(parents=True)
        await asyncio.sleep(0)
        if state.error:
            raise state.error
        (prefix / "bin" / "etcd").touch()

    monkeypatch.setattr(programs.rattler, "solve", solve)
    monkeypatch.setattr(programs.rattler, "install", install)
    monkeypatch.setattr(programs.platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(programs, "unavailable_reason", lambda: None)
    return state


async def test_installs_at_once_and_later_share_one_download(download):
    folders = await asyncio.gather(install_programs(), install_programs())

    assert folders == [await install_programs()] * 2
    assert (folders[0] / "etcd").exists()
    assert download.count == 1


async def test_a_broken_download_is_reported_and_not_taken_for_an_install(download):
    download.error = ConnectionError("connection reset")
    with pytest.raises(LabError, match=r"conda-forge.*connection reset"):
        await install_programs()

    download.error = None
    assert (await install_programs() / "etcd").exists()
