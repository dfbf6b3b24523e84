"""A hall as years of purchases leave it: many vendors, three exporters and names of every kind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import BMC_ANNOTATION
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.monitoring.exporters import Exporters, Gauge
from coldaisle_lab.halls import Hall

_IPMI = ('ipmi_temperature_celsius{%s,id="%d",name="%s"}', 'ipmi_power_watts{%s,id="%d",name="%s"}')
_IDRAC = (
    'idrac_sensors_temperature{%s,id="%d",name="%s",units="celsius"}',
    'idrac_power_control_consumed_watts{%s,id="%d",name="%s"}',
)
_REDFISH = (
    'redfish_chassis_temperature_celsius{%s,sensor_id="%d",sensor="%s"}',
    'redfish_chassis_power_average_consumed_watts{%s,power_voltage_id="%d",power_voltage="%s"}',
)


class _Vendor(NamedTuple):
    metrics: tuple[str, str]
    air: tuple[tuple[str, float], ...]
    """Each sensor's name, and how much warmer than the inlet it reads."""
    power: tuple[tuple[str, float], ...]
    """Each meter's name, and what it reads as a share of the server's power."""


_VENDORS = (
    _Vendor(_IPMI, (("Exhaust Temp", 14), ("Inlet Temp", 0)), (("Pwr Consumption", 1),)),
    _Vendor(
        _IPMI,
        (("Ambient Temp", 9), ("Ambient Temp", 11), ("Ambient Temp", 0)),
        (("System Level", 1),),
    ),
    _Vendor(
        _IPMI,
        (("15-P/S 1 Inlet", 8), ("01-Inlet Ambient", 0)),
        (("Power Supply 1", 0.5), ("PwrMeter Output", 0.9), ("Power Meter", 1)),
    ),
    _Vendor(
        _IPMI,
        (("Inlet Water Temp", 6), ("Ambient Temp", 0)),
        (("Chassis Power", 12), ("CPU Power", 0.6), ("Sys Power", 1)),
    ),
    _Vendor(
        _IPMI, (("Front Panel Temp", 0),), (("PS1 Input Power", 0.75), ("PS2 Input Power", 0.25))
    ),
    _Vendor(
        _IPMI, (("PSU1 Inlet", 10), ("Ambient", 0)), (("Total Power Out", 0.9), ("Total Power", 1))
    ),
    _Vendor(
        _IDRAC,
        (("System Board Exhaust Temp", 14), ("System Board Inlet Temp", 0)),
        (("System Power Control", 1),),
    ),
    _Vendor(
        _REDFISH,
        (("RISER1_INLET_TMP", 12), ("FP_TEMP_SENSOR", 0)),
        (("CPU Sub-system Power", 0.6), ("Server Power Control", 1)),
    ),
)
_BMC_NAMES = ("{address}", "{node}-bmc.example.com:623", "https://idrac-{node}", "{address}:443")


@dataclass(frozen=True)
class MixedFleet:
    exporters: Exporters
    nodes: list[Json]
    bmc_addresses: Mapping[str, str]
    """Of the nodes whose BMC has no name that gives them away."""
    dead: frozenset[str]


def mixed_fleet(
    hall: Hall, seed: int = 0, dead_share: float = 0.1, bad_share: float = 0.02
) -> MixedFleet:
    """A dead BMC has never answered. node_exporter is labelled as kube-prometheus-stack does it."""
    random, count = np.random.default_rng(seed), len(hall.nodes)
    dead = frozenset(random.choice(hall.nodes, round(dead_share * count), replace=False).tolist())
    vendors = random.permutation(count) % len(_VENDORS)
    gauges: list[Gauge] = []
    nodes, hosts, facts, addresses = [], [], [], {}
    for index, location in enumerate(hall.locations):
        name, host = location.node, f"10.0.{index // 250}.{index % 250 + 1}"
        address = host.replace("10.0.", "10.9.", 1)
        bmc = _BMC_NAMES[index % len(_BMC_NAMES)].format(node=name, address=address)
        node = objects.node(location)
        node["status"]["addresses"] = [{"type": "InternalIP", "address": host}]
        if bmc.startswith(address):
            addresses[name] = node["metadata"]["annotations"][BMC_ANNOTATION] = address
        nodes.append(node)
        hosts.append(f'instance="{host}:9100"')
        facts.append(f'node_uname_info{{{hosts[-1]},nodename="{name}"}}')
        if name not in dead:
            gauges += _gauges(_VENDORS[vendors[index]], f'instance="{bmc}"', index)
    return MixedFleet(Exporters(gauges, hosts, facts, bad_share), nodes, addresses, dead)


def _gauges(vendor: _Vendor, labels: str, node: int) -> Iterator[Gauge]:
    air, power = vendor.metrics
    for number, (name, kelvin) in enumerate(vendor.air):
        yield Gauge(air % (labels, number, name), "inlet_celsius", node, offset=kelvin)
    for number, (name, share) in enumerate(vendor.power):
        yield Gauge(power % (labels, number, name), "power_watts", node, scale=share)
