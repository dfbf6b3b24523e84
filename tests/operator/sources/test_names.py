import pytest

from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_operator.sources.matching.names import Directory, Machine

DIRECTORY = Directory(
    [
        Machine("n1", aliases=("10.0.0.1", "fd00::1", "metal-7")),
        Machine("n2.east.example.com", bmc=("10.9.0.2", "gateway:8002")),
        Machine("n3.east.example.com", aliases=("172.17.0.1",), bmc=("n1-oob",)),
        Machine("n3.west.example.com", aliases=("172.17.0.1",)),
        Machine("db"),
        Machine("db-mgmt"),
    ]
)

NAMES = {
    "n1": "n1",
    "N1.example.com.:9100": "n1",
    "10.0.0.1:9100": "n1",
    "[fd00:0::1]:9100": "n1",
    "metal-7": "n1",
    "n1-bmc": "n1",
    "n1.ipmi.example.com": "n1",
    "bmc.n1.example.com": "n1",
    "https://idrac-n1.example.com/redfish/v1": "n1",
    "n2": "n2.east.example.com",
    "n2_ilo:623": "n2.east.example.com",
    "10.9.0.2:623": "n2.east.example.com",
    "gateway:8002": "n2.east.example.com",
    "n1-oob": "n3.east.example.com",
    "n3.west.example.com:9100": "n3.west.example.com",
    "db-mgmt": "db-mgmt",
    "gateway:8003": None,
    "n3": None,
    "n3-bmc": None,
    "172.17.0.1:9100": None,
    "10.0.0.11": None,
    "n11": None,
    "n1-pdu": None,
    "[": None,
}


@pytest.mark.parametrize(("name", "node"), NAMES.items())
def test_a_name_fits_one_node_or_none(name, node):
    assert getattr(DIRECTORY.find(name), "node", None) == node


SERIES = {
    "the node's label comes before the address": ([{"node": "db", "instance": "10.0.0.1"}], ["db"]),
    "a name that fits nothing gives way": ([{"Hostname": "pod-x", "instance": "n1:94"}], ["n1"]),
    "a stranger is not its exporter's host": ([{"node": "x", "instance": "n1:9290"}], [None]),
    "nor are several": ([{"host": name, "instance": "n1:9290"} for name in "xy"], [None, None]),
    "no name at all": ([{"job": "x"}], [None]),
    "beside a target, the instance is the exporter": (
        [{"target": "10.9.9.9", "instance": "10.0.0.1:9290"}],
        [None],
    ),
    "two guesses at one node": ([{"instance": "n1.a.com"}, {"instance": "n1.b.com"}], [None, None]),
    "a guess beside a certainty": ([{"instance": "n1"}, {"instance": "n1.b.com"}], ["n1", None]),
    "one pod that reads many BMCs": (
        [{"pod": "x", "node": "db", "instance": bmc} for bmc in ("n1-bmc", "10.9.9.9")],
        ["n1", None],
    ),
    "one pod, and only one BMC with this metric": (
        [{"pod": "x", "node": "db", "instance": "10.9.0.2"}],
        ["n2.east.example.com"],
    ),
    "one pod whose BMCs are each labelled with their node": (
        [{"pod": "x", "node": node, "instance": f"10.8.0.{len(node)}"} for node in ("n1", "metal")],
        ["n1", None],
    ),
    "the same beside the pod's own node": (
        [{"pod": "x", "node": "db", "host": n, "instance": f"{n}.bad"} for n in ("a", "b")]
        + [{"pod": "x", "node": "db", "host": "n1", "instance": "10.8.0.1"}],
        [None, None, "n1"],
    ),
    "one pod on a host's port, with one BMC": (
        [{"pod": "x", "node": "db", "instance": "n1:9290"}],
        ["db"],
    ),
    "one Telegraf that polls many BMCs": (
        [{"host": "db", "instance": "db:9273", "server": bmc} for bmc in ("n1-bmc", "10.9.9.9")],
        ["n1", None],
    ),
    "the same without its host": (
        [{"instance": "db:9273", "agent_host": bmc} for bmc in ("n1-bmc", "10.9.9.9")],
        ["n1", None],
    ),
    "one Telegraf, and only one BMC with this metric": (
        [{"host": "db", "instance": "db:9273", "server": "10.9.9.9"}],
        [None],
    ),
    "a Telegraf on each host that polls its own BMC": (
        [{"host": host, "server": f"10.8.0.{n}"} for n, host in enumerate(("db", "n1"))],
        ["db", "n1"],
    ),
    "a Telegraf that asks its own host": ([{"host": "db", "address": "127.0.0.1"}], ["db"]),
    "the name that a BMC reports": (
        [{"host": "db", "address": "10.8.0.1", "source": "n1"}],
        ["n1"],
    ),
    "a server label that is not Telegraf's": (
        [{"instance": f"{host}:9100", "server": name} for host in ("db", "n1") for name in "ab"],
        ["db", "db", "n1", "n1"],
    ),
    "a gateway whose labels were not honoured": (
        [{"node": "db", "instance": "db:9091", "exported_instance": n} for n in ("n1:9100", "x:9")],
        ["n1", None],
    ),
    "an exporter outside a pod that adds its own host": (
        [{"hostname": "db", "instance": bmc} for bmc in ("n1-bmc", "10.9.0.2")],
        ["n1", "n2.east.example.com"],
    ),
    "the same with bare addresses": (
        [{"node": "db", "instance": f"10.8.0.{n}"} for n in range(3)],
        [None] * 3,
    ),
    "one pod whose address changed": (
        [{"pod": "x", "node": "db", "instance": f"10.244.0.{n}:9290"} for n in (1, 2)],
        ["db", "db"],
    ),
}


@pytest.mark.parametrize(("series", "nodes"), SERIES.values(), ids=SERIES)
def test_a_series_goes_to_its_own_node_or_is_listed(series, nodes):
    matching = DIRECTORY.match(series)

    assert [matching.nodes.get(DIRECTORY.origin(labels)) for labels in series] == nodes
    assert len(matching.unmatched) == nodes.count(None)


def test_a_nodes_names_and_sensors_come_from_its_object():
    annotations = {"coldaisle.dev/bmc": "10.9.0.1, b1", "coldaisle.dev/inlet-sensor": " Temp 1 "}
    labels = {"kubernetes.io/hostname": "h1"}
    found = read_annotations(
        {
            "metadata": {"name": "n1", "labels": labels, "annotations": annotations},
            "status": {"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]},
        }
    )

    assert (found.aliases, found.bmc) == (("h1", "10.0.0.1"), ("10.9.0.1", "b1"))
    assert dict(found.sensors) == {"inlet_celsius": "Temp 1"}
