from coldaisle_lab.cluster.objects import NODES
from coldaisle_models.hall.topology import Location
from tests.e2e.plugin_support import plugin


async def annotations(lab):
    return {
        item["metadata"]["name"]: {
            key.removeprefix("coldaisle.dev/"): value
            for key, value in item["metadata"].get("annotations", {}).items()
        }
        for item in await lab.api.items(NODES)
    }


async def test_import_shows_its_changes_first_and_export_gives_them_back(lab, tmp_path):
    await lab.add_nodes([Location(node="a", rack="old", row="A", slot=9), Location(node="b")])
    before = await annotations(lab)
    file = tmp_path / "t.csv"
    file.write_text("Node;Rack;Slot\r\na;007;\r\nb;007;1,5\r\ngone;1;1\r\n")

    dry = await plugin(lab, "topology", "import", file, "--dry-run")
    assert dry.stdout.splitlines() == [
        "a: rack 'old' -> '007', slot '9' -> none",
        "b: rack none -> '007', slot none -> '1.5'",
    ]
    assert "not in the cluster, so skipped: 'gone'" in dry.stderr
    assert await annotations(lab) == before

    assert (await plugin(lab, "topology", "import", file)).stdout == dry.stdout
    assert (await annotations(lab))["a"] == {"zone": "default", "row": "A", "rack": "007"}

    # The flag works before the subcommand, and wins over KUBECONFIG.
    flag = f"--kubeconfig={lab.plane.kubeconfig}"
    exported = await plugin(lab, flag, "topology", "export", kubeconfig=tmp_path / "absent")
    assert exported.stdout.splitlines()[1].startswith("a,default,A,007,,,,,64")
    file.write_text(exported.stdout)
    assert "0 changed, 2 unchanged" in (await plugin(lab, "topology", "import", file)).stderr


async def test_netbox_only_sets_what_it_knows_and_a_bad_file_changes_nothing(lab, tmp_path):
    await lab.add_nodes([Location(node=n, zone="hall", rack="R0", slot=4) for n in "ab"])
    before = await annotations(lab)
    file = tmp_path / "d.csv"
    file.write_text("Name,Rack,Position\nA,R1,12.0\nb,R1,top\n")
    refused = await plugin(lab, "topology", "import", file)
    assert (refused.returncode, await annotations(lab)) == (1, before)
    assert "d.csv, line 3, column position: 'top' is not a number" in refused.stderr

    file.write_text("Name,Rack,Position\nA,R1,12.0\nb,R1,\nswitch,R1,42\n")
    await plugin(lab, "topology", "import", file)
    assert await annotations(lab) == {
        "a": {"zone": "hall", "rack": "R1", "slot": "12"},
        "b": {"zone": "hall", "rack": "R1", "slot": "4"},
    }
