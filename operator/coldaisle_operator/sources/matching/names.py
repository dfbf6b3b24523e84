"""Which node a series is about. A name that fits several nodes fits none.

A match on a short name, or without a BMC's prefix or suffix, is a guess. It gives way when another
host in the same metric fits the same node.
"""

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

from coldaisle_models.hall.topology import DEFAULT_ZONE
from coldaisle_models.support.text import is_ip

_NODE_LABELS = (
    *("exported_node", "node", "nodename", "node_name", "kubernetes_node", "k8s_node_name"),
    *("Hostname", "hostname", "host_name", "host"),
)
_TARGET_LABELS = ("target", "exported_instance")
"""What a relay was asked about. Beside one of these, `instance` is the relay."""
_TELEGRAF_TAGS = ("server", "address", "agent_host")
"""The same in Telegraf's series, whose `host` is where Telegraf runs. Elsewhere they can be
anything."""
_REPORTED_HOST = "source"
"""The host name that a BMC reports, in the series of Telegraf's Redfish input."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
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


class NameFit(IntEnum):
    """How a name fits a node, the surest first."""

    STATED = 0
    STATED_HOST = 1
    NAME = 2
    HOST = 3
    SHORT = 4
    BARE = 5


class Match(NamedTuple):
    fit: NameFit
    node: str
    host: str


class Matching(NamedTuple):
    nodes: Mapping[Origin, str]
    unmatched: Mapping[Origin, str]
    """With the name to show for each."""


class Directory:
    """The nodes, indexed by every name that a series may give them."""

    def __init__(self, machines: Iterable[Machine], node_label: str | None = None) -> None:
        self.machines = {machine.node: machine for machine in machines}
        self.node_label = node_label
        self._labels = name_labels(node_label)
        self._found: dict[str, Match | None] = {}
        self._index: dict[tuple[NameFit, str], set[str]] = defaultdict(set)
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
        for key in zip(NameFit, keys, strict=True):
            if nodes := self._index.get(key):
                return Match(key[0], next(iter(nodes)), host) if len(nodes) == 1 else None
        return None

    def match(self, series: Collection[Mapping[str, str]]) -> Matching:
        """The node of each series of one metric. Whether a guess is safe depends on the others."""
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
            if match.fit < NameFit.SHORT or len(hosts[match.node]) == 1
        }
        rest = {origin: own[0] for origin, own in names.items() if origin not in nodes}
        return Matching(nodes, rest)

    def _names(self, series: Collection[Mapping[str, str]]) -> dict[Origin, list[str]]:
        """The names to try for each origin, the most trusted first."""
        by_origin = {self.origin(labels): labels for labels in series}
        tags = _varying_tags(by_origin.values())
        scrapes = {origin: _Scrape.of(labels, tags) for origin, labels in by_origin.items()}
        relays = self._relay_names(scrapes.values())
        names_by_address = defaultdict(set)
        for scrape in scrapes.values():
            names_by_address[scrape.address].add(scrape.names)
        # Where hosts each poll one BMC, it is their own. A single host may poll any.
        hosts_poll_their_own = not relays and len({each.names for each in scrapes.values()}) > 1

        names = {}
        for origin, scrape in scrapes.items():
            labels, address = by_origin[origin], scrape.address
            given = {key: name for key, name in scrape.names if (scrape.pod, name) not in relays}
            addresses = [address] if not given or len(names_by_address[address]) == 1 else []
            if self.node_label and self.node_label in labels:
                own = [labels[self.node_label]]
            elif node := given.get("exported_node") or given.get("node"):
                # With one BMC in the metric, nothing shows whether `node` is the relay's.
                is_bmc = (scrape.pod or scrape.is_target) and not _EXPORTER_PORT.search(address)
                own = [*addresses, node] if is_bmc and self.find(address) else [node]
            elif scrape.is_target and addresses:
                reported = [labels[_REPORTED_HOST]] if _REPORTED_HOST in labels else []
                hosts = list(given.values()) if hosts_poll_their_own else []
                own = [address, *reported, *hosts]
                own = own if any(map(self.find, own)) else [*hosts, address]
            else:
                own = [*given.values(), *addresses]
            names[origin] = own
        return names

    def _relay_names(self, scrapes: Iterable["_Scrape"]) -> set[tuple[str, str]]:
        """The names that several servers' series share, each after its pod, if it has one."""
        by_name = defaultdict(set)
        for scrape in scrapes:
            if scrape.is_target or not _POD_ADDRESS.fullmatch(scrape.address):
                for _, name in scrape.names:
                    by_name[scrape.pod, name].add((scrape.address, scrape.is_target))
        relays = set()
        for (pod, name), polled in by_name.items():
            addresses = {address for address, _ in polled}
            if pod or any(is_target for _, is_target in polled):
                is_relay = len(addresses) > 1
            else:
                # One server's own address can change, and so can the name of its exporter.
                nodes = {match.node for match in map(self.find, addresses) if match}
                is_relay = len(nodes) > 1 or sum(map(is_ip, set(map(host_of, addresses)))) > 2
            if is_relay:
                relays.add((pod, name))
        return relays


class _Scrape(NamedTuple):
    """What a series' labels say of where it came from."""

    names: tuple[tuple[str, str], ...]
    pod: str
    address: str
    is_target: bool
    """The address is what a relay was asked about."""

    @classmethod
    def of(cls, labels: Mapping[str, str], tags: Collection[str] = ()) -> "_Scrape":
        names = tuple((label, labels[label]) for label in _NODE_LABELS if label in labels)
        tags = _TELEGRAF_TAGS if "host" in labels else tags
        targets = (labels[label] for label in (*_TARGET_LABELS, *tags) if label in labels)
        target = next((each for each in targets if host_of(each) not in _LOOPBACK), None)
        address = target or labels.get("target") or labels.get("instance", "")
        return cls(names, labels.get("pod", ""), address, target is not None)


def _varying_tags(series: Collection[Mapping[str, str]]) -> list[str]:
    """Those of Telegraf's tags that tell more servers apart than `instance` does."""

    def count(label: str) -> int:
        return len({labels[label] for labels in series if label in labels})

    instances = count("instance")
    return [tag for tag in _TELEGRAF_TAGS if count(tag) > instances]


def is_relayed(labels: Mapping[str, str]) -> bool:
    """Whether a pod gives the series under an address that may be a device's, not its own."""
    scrape = _Scrape.of(labels)
    return bool(scrape.pod) and (scrape.is_target or not _POD_ADDRESS.fullmatch(scrape.address))


def name_labels(node_label: str | None) -> tuple[str, ...]:
    addresses = *_TARGET_LABELS, *_TELEGRAF_TAGS, _REPORTED_HOST, "instance"
    return tuple(dict.fromkeys(filter(None, (node_label, *_NODE_LABELS, *addresses))))


@lru_cache(maxsize=_CACHED_NAMES)
def host_of(name: str) -> str:
    """The host without scheme, user, port and path, in lower case. An IP address is normalized."""
    host = name.strip().lower()
    if not is_ip(host):
        with suppress(ValueError):
            host = urlsplit(host if "//" in host else f"//{host}").hostname or host
    return str(ip_address(host)) if is_ip(host) else host.rstrip(".")


def short(host: str) -> str:
    return host if is_ip(host) else host.partition(".")[0]


def bare(host: str) -> str:
    """The short name of the server whose BMC this may be."""
    return short(_BMC_AFFIX.sub("", host, count=1))


def _keys_of_machine(machine: Machine) -> Iterator[tuple[NameFit, str]]:
    yield NameFit.NAME, machine.node
    for name in machine.bmc:
        yield NameFit.STATED, name.lower()
        # With a port, it may be one of several BMCs behind one address.
        if not re.search(r":\d+$", name) or is_ip(name):
            yield NameFit.STATED_HOST, host_of(name)
    for host in map(host_of, (machine.node, *machine.aliases)):
        yield NameFit.HOST, host
        yield NameFit.SHORT, short(host)
        yield NameFit.BARE, short(host)
