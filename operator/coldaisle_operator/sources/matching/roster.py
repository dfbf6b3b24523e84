"""Which nodes there are and what they are called, where there is no cluster to ask."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.tables.table import INVENTORY_LIMIT, LINE, Layout, Table, once_each
from coldaisle_models.hall.readings import INTERNAL_FIELDS, REQUEST_FIELDS, ZONE_FIELDS
from coldaisle_operator.sources.history import Survey
from coldaisle_operator.sources.matching.names import Directory, Machine, bare, host_of
from coldaisle_operator.sources.queries.prometheus import Prometheus

_SENSOR_COLUMNS = {"inlet_celsius": "inlet_sensor", "power_watts": "power_sensor"}
LAYOUT = Layout(
    required=("node",), optional=("bmc", *_SENSOR_COLUMNS.values()), limit=INVENTORY_LIMIT
)
_INFO_METRICS = (
    ("kube_node_info", "node", "internal_ip"),
    ("node_uname_info", "nodename", "instance"),
)
"""Each with its label for a node's name, and that for its address."""
_HOST = re.compile(r"[a-z0-9:][a-z0-9._:-]*")
"""Any other text from a label does not become a name in a file."""


def read_names(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Machine]:
    """The machines of a CSV file, which stands in for the annotations on Nodes."""
    table = Table(path, LAYOUT, options)
    found = []
    for batch in table.batches():
        table.refuse(batch, "node", batch["node"].is_null(), "needs the name of a node.")
        for row in batch.iter_rows(named=True):
            sensors = {field: row[name] for field, name in _SENSOR_COLUMNS.items() if row.get(name)}
            bmc = tuple((row.get("bmc") or "").replace(",", " ").split())
            found.append((row[LINE], row["node"], Machine(row["node"], bmc=bmc, sensors=sensors)))
    return once_each(table, "node", found)


def with_addresses(
    prometheus: Prometheus, machines: Sequence[Machine], steps: range, may_add: bool
) -> list[Machine]:
    """The machines with their IP addresses.

    Series often have only an IP address, which two metrics tie to the node's name.
    """
    known = {machine.node: machine for machine in machines}
    for metric, name_label, address_label in _INFO_METRICS:
        listed = prometheus.series(metric, steps[0] - steps.step, steps[-1])
        pairs = {(each.get(name_label, ""), each.get(address_label, "")) for each in listed}
        directory = Directory(known.values())
        matching = directory.match([{"node": name} for name, _ in pairs])
        for name, address in sorted(pairs):
            node = matching.nodes.get(directory.origin({"node": name}))
            # The Node that has this address need not be called as its host calls itself.
            if node is None and (match := directory.find(address)):
                node = match.node
            if node is None and may_add and _HOST.fullmatch(host_of(name)):
                node = host_of(name)
                known.setdefault(node, Machine(node))
            if node in known:
                aliases = (*known[node].aliases, *filter(None, (name, address)))
                known[node] = replace(known[node], aliases=aliases)
    return list(known.values())


def with_strangers(
    machines: Iterable[Machine], found: Survey, node_label: str | None
) -> list[Machine]:
    """Add a node for each name in the series that fits none. The hosts' own names come first."""
    known = {machine.node: machine for machine in machines}
    for feed in sorted(found, key=lambda feed: feed.field != "cpu_utilization"):
        if (
            feed.field in (*ZONE_FIELDS, *INTERNAL_FIELDS, *REQUEST_FIELDS)
            or not feed.is_listed_exactly
        ):
            continue
        names = Directory(known.values(), node_label).match(found[feed]).unmatched.values()
        known |= {machine.node: machine for machine in _named(set(map(host_of, names)), known)}
    return list(known.values())


def _named(hosts: Collection[str], taken: Mapping[str, Machine]) -> list[Machine]:
    """Each under its bare name, unless that would stand for more than one."""
    uses = Counter(map(bare, {*hosts, *taken}))
    return [
        Machine(bare(host) if uses[bare(host)] == 1 else host, aliases=(host,))
        for host in sorted(hosts)
        if host not in taken and _HOST.fullmatch(host) and _HOST.fullmatch(bare(host))
    ]
