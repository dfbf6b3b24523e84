"""Which node a series is about. A name that fits several nodes fits none."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from coldaisle_models.topology import DEFAULT_ZONE

_NODE_LABELS = ("node", "nodename", "node_name", "kubernetes_node", "Hostname", "hostname", "host")
_ADDRESS_LABELS = ("target", "instance")
_BMC = "bmc|cimc|drac|ibmc|idrac|ilo|ilom|imm|ipmi|irmc|lom|mgmt|oob|xcc"
_BMC_AFFIX = re.compile(rf"^(?:{_BMC})[-_.]|[-_](?:{_BMC})(?=\.|$)")
_EXPORTER_PORT = re.compile(r":(?!(443|623)$)\d+$")
_POD_ADDRESS = re.compile(rf"([\d.]+|\[.*\]){_EXPORTER_PORT.pattern}")
"""An IP address with a port that is not a BMC's."""
_CACHED_NAMES = 2**16

Origin = tuple[tuple[str, str], ...]
"""Those labels of a series that can name its node, the most trusted first."""


@dataclass(frozen=True)
class Machine:
    """A node, with all that its series may call it."""

    node: str
    zone: str = DEFAULT_ZONE
    aliases: tuple[str, ...] = ()
    """Its host names and addresses."""
    bmc: tuple[str, ...] = ()
    """The names that the user says are this node's."""
    sensors: Mapping[str, str] = field(default_factory=dict)
    """The sensor that the user chose, by field."""


class Fit(IntEnum):
    """How a name fits a node, the surest first."""

    STATED = 0
    STATED_HOST = 1
    NAME = 2
    HOST = 3
    SHORT = 4
    BARE = 5


class Match(NamedTuple):
    fit: Fit
    node: str
    host: str


class Matching(NamedTuple):
    nodes: Mapping[Origin, str]
    unmatched: Mapping[Origin, str]
    """With the name to show for each."""


class Directory:
    def __init__(self, machines: Iterable[Machine], node_label: str | None = None) -> None:
        self.machines = {machine.node: machine for machine in machines}
        self.node_label = node_label
        self._labels = name_labels(node_label)
        self._found: dict[str, Match | None] = {}
        self._index: dict[tuple[Fit, str], set[str]] = defaultdict(set)
        for node, machine in self.machines.items():
            for key in _keys_of_machine(machine):
                self._index[key].add(node)

    def origin(self, labels: Mapping[str, str]) -> Origin:
        return tuple([(label, labels[label]) for label in self._labels if label in labels])

    def find(self, name: str) -> Match | None:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> Match | None:
        host = host_of(name)
        keys = name.lower(), host, name, host, short(host), bare(host)
        for key in zip(Fit, keys, strict=True):
            if nodes := self._index.get(key):
                return Match(key[0], next(iter(nodes)), host) if len(nodes) == 1 else None
        return None

    def match(self, series: Collection[Mapping[str, str]]) -> Matching:
        """All the series of one metric at once: whether a guess is safe depends on the others."""
        names = self._names(series)
        matches = {
            origin: match
            for origin, own in names.items()
            if (match := next(filter(None, map(self.find, own)), None))
        }
        hosts = defaultdict(set)
        for match in matches.values():
            hosts[match.node].add(match.host)
        nodes = {
            origin: match.node
            for origin, match in matches.items()
            if match.fit < Fit.SHORT or len(hosts[match.node]) == 1
        }
        rest = {origin: own[0] for origin, own in names.items() if origin not in nodes}
        return Matching(nodes, rest)

    def _names(self, series: Collection[Mapping[str, str]]) -> dict[Origin, list[str]]:
        """Labels that many servers' series share are about their exporter, not about them."""
        addresses_by_name, names_by_address = defaultdict(set), defaultdict(set)
        for labels in series:
            address = _address(labels)
            names_by_address[address].add(tuple(map(labels.get, _NODE_LABELS)))
            if _is_relayed(labels):
                for label in _NODE_LABELS:
                    addresses_by_name[labels["pod"], label, labels.get(label)].add(address)
        names = {}
        for labels in series:
            address = _address(labels)
            pod = labels.get("pod", "")
            given = {
                label: name
                for label in _NODE_LABELS
                if (name := labels.get(label)) is not None
                and len(addresses_by_name.get((pod, label, name), ())) <= 1
            }
            addresses = [address] if not given or len(names_by_address[address]) == 1 else []
            if self.node_label and self.node_label in labels:
                own = [labels[self.node_label]]
            elif "node" not in given:
                own = [*given.values(), *addresses]
            elif "pod" in labels and not _EXPORTER_PORT.search(address) and self.find(address):
                # With one BMC in the metric, nothing shows whether `node` is the pod's.
                own = [*addresses, given["node"]]
            else:
                own = [given["node"]]
            names[self.origin(labels)] = own
        return names


def name_labels(node_label: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (node_label, *_NODE_LABELS, *_ADDRESS_LABELS))))


@lru_cache(maxsize=_CACHED_NAMES)
def host_of(name: str) -> str:
    """Without scheme, user, port and path, in lower case, and an IP address in its usual form."""
    host = name.strip().lower()
    if not _is_ip(host):
        with suppress(ValueError):
            host = urlsplit(host if "//" in host else f"//{host}").hostname or host
    return str(ip_address(host)) if _is_ip(host) else host.rstrip(".")


def short(host: str) -> str:
    return host if _is_ip(host) else host.partition(".")[0]


def bare(host: str) -> str:
    """The short name of the server whose BMC this may be."""
    return short(_BMC_AFFIX.sub("", host, count=1))


def _keys_of_machine(machine: Machine) -> Iterator[tuple[Fit, str]]:
    yield Fit.NAME, machine.node
    for name in machine.bmc:
        yield Fit.STATED, name.lower()
        # With a port, it may be one of several BMCs behind one address.
        if not re.search(r":\d+$", name) or _is_ip(name):
            yield Fit.STATED_HOST, host_of(name)
    for host in map(host_of, (machine.node, *machine.aliases)):
        yield Fit.HOST, host
        yield Fit.SHORT, short(host)
        yield Fit.BARE, short(host)


def _address(labels: Mapping[str, str]) -> str:
    """Beside a `target`, `instance` is the exporter."""
    return next((labels[label] for label in _ADDRESS_LABELS if label in labels), "")


def _is_relayed(labels: Mapping[str, str]) -> bool:
    """A pod gives the series, under an address that may be a BMC's rather than its own."""
    return "pod" in labels and not _POD_ADDRESS.fullmatch(_address(labels))


@lru_cache(maxsize=_CACHED_NAMES)
def _is_ip(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True
