"""NodePowers from an inventory, and back."""

import pytest

from coldaisle.plugin.topology.exporting import export_topology
from coldaisle.plugin.topology.importing import import_topology
from coldaisle.plugin.topology.powers import Templates
from coldaisle_models.files.topology import topology_csv
from coldaisle_models.support.errors import InputError
from tests.cli.plugin.test_topology_import import OneNode

SYSTEM = "/redfish/v1/Systems/1"
IPMI = {"ipmi": {"host": "bmc-1", "port": 623, "secretName": "bmc"}}


class Cluster(OneNode):
    def __init__(self, spec=None):
        self.spec = spec

    async def pages(self, path, **query):
        if not path.endswith("/nodepowers"):
            yield await anext(super().pages(path, **query))
            return
        items = [{"metadata": {"name": "n1"}, "spec": self.spec}] if self.spec else []
        yield {"metadata": {"resourceVersion": "1"}, "items": items}

    async def create(self, _, item, **query):
        self.spec = self.spec if query else item["spec"]

    async def delete(self, _, **query):
        self.spec = self.spec if query else None


@pytest.fixture
def run(tmp_path, capsys):
    async def imported(text, cluster=None, *templates):
        (file := tmp_path / "t.csv").write_text(text)
        cluster = cluster or Cluster()
        await import_topology(cluster, file, None, False, templates=Templates(*templates))
        return [line for line in capsys.readouterr().out.splitlines() if "NodePower" in line]

    return imported


@pytest.mark.parametrize(
    "spec",
    [
        IPMI,
        {
            "ipmi": {"host": "fd00::7", "port": 6230, "secretName": "007"},
            "bootTimeoutSeconds": 1800,
        },
        {"redfish": {"url": f"https://[fd00::7]:8443{SYSTEM}", "secretName": "bmc"}},
        {"bareMetalHost": {"namespace": "metal3", "name": "h.1"}, "shutdownTimeoutSeconds": 90},
    ],
)
async def test_an_export_makes_the_same_node_power_in_another_cluster(run, spec):
    found, settings = await export_topology(Cluster(spec))
    text, other = topology_csv(found.nodes, settings), Cluster()

    assert await run(text, Cluster(spec)) == []
    await run(text, other)
    assert other.spec == {"shutdownTimeoutSeconds": 600, "bootTimeoutSeconds": 900} | spec


@pytest.mark.parametrize(
    ("text", "template", "url"),
    [
        (
            "Name,Rack,OOB IP\nN1,A,10.0.0.7/24\n",
            "https://{bmc}" + SYSTEM,
            f"https://10.0.0.7{SYSTEM}",
        ),
        ("Name,Rack,OOB IP\nn1,A,fd00::7/64\n", "ipmi://{bmc}", "ipmi://[fd00::7]"),
        ("node,bmc\nn1,10.0.0.7:6230\n", "ipmi://{bmc}", "ipmi://10.0.0.7:6230"),
        ("node,rack\nn1,A\n", "ipmi://{node}.bmc.example", "ipmi://n1.bmc.example"),
        ("node,Power URL\nn1,IPMI://own\n", "ipmi://{bmc}", "ipmi://own"),
    ],
)
async def test_a_template_stands_in_for_an_empty_cell(run, text, template, url):
    assert await run(text, None, template, "bmc-{node}") == [
        f"n1: NodePower created, power_url none -> {url}, secret_name none -> bmc-n1"
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("node,rack\nn1,A\n", []),
        ("Name,Rack,OOB IP,Power URL\nn1,A,10.0.0.7/24,\n", []),
        ("node,power_url\nn1,\n", ["n1: NodePower deleted"]),
        ("node,secret_name\nn1,new\n", ["n1: NodePower changed, secret_name bmc -> new"]),
    ],
)
async def test_only_an_empty_cell_of_a_topology_file_removes_one(run, text, shown):
    assert await run(text, Cluster(IPMI)) == shown


@pytest.mark.parametrize(
    ("text", "template", "problem"),
    [
        (f"node,power_url\nn1,https://root:Hunter2@bmc{SYSTEM}\n", None, "only from Secrets"),
        ("node,power_url\nn1,ipmi://root:Hunter2@bmc,more\n", None, "more cells"),
        ("node,slot,power_url\nn1,ipmi://root:Hunter2@bmc\n", None, "not a number"),
        ("node,bmc,BMC Password\nn1,Hunter2\n", "ipmi://{bmc}", "remove the column"),
        ("node,bmc\nn1,root:Hunter2@bmc\n", None, "only the host"),
        ("node,power_url,secret_name\nn1,ipmi://bmc,Hunter2\n", None, "name of the Secret"),
        ("node,power_url\nn1,ipmi://bmc\n", None, "--secret-name"),
        (f"node,power_url,secret_name\nn1,http://bmc{SYSTEM},s\n", None, "Redfish system's URL"),
        (f"node,power_url,secret_name\nn1,https://b{SYSTEM}?pw=Hunter2,s\n", None, "Redfish"),
        ("node,power_url,secret_name\nn1,ipmi://bmc:70000,s\n", None, "PORT"),
        ("node,bmc\nn1,other.example/x\n", "https://{bmc}" + SYSTEM, "one host"),
        ("node,rack\nn1,A\n", "ipmi://{bmc}", "no node has a value"),
        ("node,power_url,boot_timeout_seconds\nn1,metal3://a/b,0\n", None, "boot_timeout_seconds"),
    ],
)
async def test_a_bad_file_changes_nothing_and_shows_no_password(
    run, capsys, text, template, problem
):
    with pytest.raises(InputError, match=problem) as raised:
        await run(text, None, template)
    printed = capsys.readouterr()
    assert "Hunter2" not in f"{raised.value}{printed.err}"
    assert printed.out == ""
