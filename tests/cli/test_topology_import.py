import os
from pathlib import Path

import pytest

from coldaisle.plugin.annotate import import_topology


class OneNode:
    async def items(self, path):
        return [{"metadata": {"name": "n1"}}] if path.endswith("/nodes") else []

    async def patch(self, *_, **__):
        pass


@pytest.mark.parametrize("header", ["node,rack,slot", "Name,Rack,Position"])
async def test_either_kind_of_file_may_come_through_a_pipe(header, capsys):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(f"{header}\nn1,A1,12\n")
    with os.fdopen(reading):
        await import_topology(OneNode(), Path(f"/dev/fd/{reading}"), None, dry_run=True)

    assert capsys.readouterr().out == "n1: rack none -> 'A1', slot none -> '12'\n"


async def test_a_conflict_shows_control_characters_as_text(tmp_path, capsys):
    class TwoNodes(OneNode):
        async def items(self, path):
            return [{"metadata": {"name": n}} for n in ("n1", "n2") if path.endswith("/nodes")]

    file = tmp_path / "topology.csv"
    file.write_text("node,rack,row\nn1,A\x1b[2J,1\nn2,A\x1b[2J,2\n")
    await import_topology(TwoNodes(), file, None, dry_run=True)

    warnings = capsys.readouterr().err
    assert r"Rack A\x1b[2J has row 1 on n1 and 2 on n2." in warnings
    assert "\x1b" not in warnings
