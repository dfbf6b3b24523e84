import os
import time
from pathlib import Path

import pytest

from coldaisle.plugin.output import serialized
from coldaisle.plugin.topology.exporting import export_topology
from coldaisle.plugin.topology.importing import import_topology
from coldaisle_cluster.api.client import ApiError
from coldaisle_models.files.topology import topology_csv
from coldaisle_models.support.errors import InputError


class OneNode:
    clock = staticmethod(time.time)

    def nodes(self):
        return [{"metadata": {"name": "n1"}}]

    async def pages(self, path, **_):
        items = self.nodes() if path.endswith("/nodes") else []
        yield {"metadata": {"resourceVersion": "1"}, "items": items}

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


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("node,bmc,owner\nn1,10.0.0.1,x\n", "bmc none -> '10.0.0.1'"),
        ("node,rack,Inlet Sensor,owner\nn1,,Ambient,x\n", "inlet-sensor none -> 'Ambient'"),
        ("node;redline_celsius;owner\nn1;32,5;x\n", "redline-celsius none -> '32.5'"),
    ],
)
async def test_every_annotation_is_imported_and_other_columns_are_named(
    tmp_path, capsys, text, changes
):
    (tmp_path / "t.csv").write_text(text)
    await import_topology(OneNode(), tmp_path / "t.csv", None, dry_run=True)
    out, err = capsys.readouterr()
    assert out == f"n1: {changes}\n"
    assert "Ignored columns of t.csv: 'owner'" in err


async def test_a_file_with_nothing_to_import_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("node,owner\nn1,x\n")
    with pytest.raises(InputError, match="nothing to import"):
        await import_topology(OneNode(), tmp_path / "t.csv", None, dry_run=True)


class Annotated(OneNode):
    def __init__(self, **values):
        self.annotations = {f"coldaisle.dev/{key}": value for key, value in values.items()}

    def nodes(self):
        return [{"metadata": {"name": "n1", "annotations": self.annotations}}]


async def test_an_export_has_the_bmc_and_imports_as_no_change(tmp_path, capsys):
    cluster = Annotated(rack="A1", bmc="10.0.0.1, idrac-1")
    found, settings = await export_topology(cluster)
    (tmp_path / "t.csv").write_text(topology_csv(found.nodes, settings))
    await import_topology(cluster, tmp_path / "t.csv", None, dry_run=False)
    assert '"10.0.0.1, idrac-1"' in (tmp_path / "t.csv").read_text()
    assert capsys.readouterr().err == "0 changed, 1 unchanged\n"


@pytest.mark.parametrize("command", ["\x1b[2J", "\x9b2J", "\r", "\u202e", "\x07"])
async def test_an_export_shows_control_characters_as_text(command):
    found, settings = await export_topology(Annotated(rack=f"A{command}1", bmc=f"x{command}y"))
    printed = (
        topology_csv(found.nodes, settings),
        serialized(found, "json"),
        serialized(found, "yaml"),
    )
    assert all(line.isprintable() for text in printed for line in text.split("\n"))


async def test_a_conflict_shows_control_characters_as_text(tmp_path, capsys):
    class TwoNodes(OneNode):
        def nodes(self):
            return [{"metadata": {"name": n}} for n in ("n1", "n2")]

    file = tmp_path / "topology.csv"
    file.write_text("node,rack,row\nn1,A\x1b[2J,1\nn2,A\x1b[2J,2\n")
    await import_topology(TwoNodes(), file, None, dry_run=True)

    warnings = capsys.readouterr().err
    assert r"Rack A\x1b[2J has row 1 on n1 and 2 on n2." in warnings
    assert "\x1b" not in warnings


async def test_an_import_that_fails_part_way_shows_exactly_what_it_changed(tmp_path, capsys):
    names, written = [f"n{number:02}" for number in range(40)], []

    class Failing(OneNode):
        def nodes(self):
            return [{"metadata": {"name": name}} for name in names]

        async def patch(self, path, _, **query):
            if not query and path.endswith("n20"):
                raise ApiError(500, "etcd is full")
            if not query:
                written.append(path.rpartition("/")[2])

    (tmp_path / "t.csv").write_text("node,rack\n" + "".join(f"{name},A\n" for name in names))
    with pytest.raises(ApiError):
        await import_topology(Failing(), tmp_path / "t.csv", None, dry_run=False)
    assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()] == written
    assert "n00" in written
    assert "n39" not in written
