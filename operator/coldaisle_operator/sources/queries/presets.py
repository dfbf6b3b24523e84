"""What the common exporters offer. For each node and field, the first that has a value is used."""

from dataclasses import dataclass
from enum import Enum, auto

from coldaisle_operator.sources.queries.sensors import (
    ANY_NAME,
    CLEAR_INLETS,
    INLETS,
    METERS,
    POWER_CONTROLS,
    Rule,
)


class Parts(Enum):
    """What one node's several series are."""

    SENSORS = auto()
    """Of which one is picked, by its name."""
    POWER_CONTROLS = auto()
    """The same, but the entries for the server and for its parts may have one name."""
    SUPPLIES = auto()
    """Which are summed. PromQL's own sum would hide that one has vanished."""
    WORKING_SUPPLIES = auto()
    """The same, but one that stands by has no series."""
    GPUS = auto()
    """Or their partitions, which are averaged."""


@dataclass(frozen=True)
class Preset:
    field: str
    exporter: str
    metric: str
    """Its name, or several with `|` between."""
    expression: str = "$series"
    """`$series` is the metric's newest values, `$stand_in` those of `stand_in`, `$selector` the
    metric's plain selector, `$window` the span of a rate, `$only` the matcher that leaves out other
    zones, `$sensors` the one for sensors' names, and `$names` the labels that can name a node."""
    matchers: tuple[str, ...] = ()
    stand_in: str | None = None
    """A metric that some nodes have in place of `metric`."""
    parts: Parts = Parts.SENSORS
    sensors: tuple[Rule, ...] = (ANY_NAME,)
    sensor_label: str | None = None
    alias: str | None = None
    """The name by which a user chooses this whole preset as a node's sensor."""
    one_per_node: str | None = None
    """A matcher that keeps a listing of the series, or of their times, short."""


NOT_A_CARD = 'chip!~"nvme.*|.*[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}.*"'
# The first name is from `metric_version = 2` of Telegraf's Prometheus outputs.
TELEGRAF_IPMI = "ipmi_sensor_value|ipmi_sensor"

_SUPPLY_EFFICIENCY = 0.94
"""80 PLUS Platinum at half load."""
# A supply that has just gone to stand by still has a sample, from before the other took over.
_NEWEST_SUPPLIES = (
    "$series and (timestamp($selector) >= ignoring (source_id, source_name) group_left ()"
    " max without (source_id, source_name) (timestamp($selector)))"
)


def _cpu_share(selector: str) -> str:
    """Each CPU's share of time in some modes, where the counters moved as a clock can.

    Beside a gap `rate` comes out too low, which would read as load. The counters of a CPU that is
    offline stand still, a reboot or a kernel's bug makes them jump, and for a lone sample
    VictoriaMetrics gives a slope of 0.
    """
    return f"(sum without (mode) (deriv({selector}[$window])) > 0.001 < 1.1)"


_IDLE = _cpu_share("$selector")
_BUSY = _cpu_share('node_cpu_seconds_total{mode=~"user|nice|system",$only}')

PRESETS = (
    Preset(
        "inlet_celsius",
        "ipmi_exporter",
        "ipmi_temperature_celsius",
        sensors=INLETS,
        sensor_label="name",
    ),
    Preset(
        "inlet_celsius",
        "idrac_exporter",
        "idrac_sensors_temperature",
        matchers=('units=~"celsius|"',),
        sensors=INLETS,
        sensor_label="name",
    ),
    Preset(
        "inlet_celsius",
        "redfish_exporter",
        "redfish_chassis_temperature_celsius",
        sensors=INLETS,
        sensor_label="sensor",
    ),
    Preset(
        "inlet_celsius",
        "telegraf",
        TELEGRAF_IPMI,
        matchers=('unit="degrees_c"',),
        sensors=INLETS,
        sensor_label="name",
    ),
    Preset(
        "inlet_celsius",
        "telegraf",
        "redfish_thermal_temperatures_reading_celsius",
        sensors=INLETS,
        sensor_label="name",
    ),
    Preset(
        "inlet_celsius",
        "node_exporter",
        "node_hwmon_temp_celsius",
        "$series * ignoring (label) group_left (label) node_hwmon_sensor_label{$sensors}",
        matchers=(NOT_A_CARD,),
        sensors=CLEAR_INLETS,
        sensor_label="label",
    ),
    Preset("power_watts", "ipmi_exporter", "ipmi_power_watts", sensors=METERS, sensor_label="name"),
    Preset("power_watts", "ipmi_exporter", "ipmi_dcmi_power_consumption_watts", alias="DCMI"),
    Preset(
        "power_watts",
        "idrac_exporter",
        "idrac_power_control_consumed_watts",
        parts=Parts.POWER_CONTROLS,
        sensors=POWER_CONTROLS,
        sensor_label="name",
    ),
    Preset(
        "power_watts",
        "idrac_exporter",
        "idrac_power_supply_input_watts",
        parts=Parts.SUPPLIES,
        alias="Supplies",
    ),
    Preset(
        "power_watts",
        "telegraf",
        TELEGRAF_IPMI,
        matchers=('unit="watts"',),
        sensors=METERS,
        sensor_label="name",
    ),
    Preset(
        "power_watts",
        "telegraf",
        "redfish_power_powercontrol_power_consumed_watts",
        parts=Parts.POWER_CONTROLS,
        sensors=POWER_CONTROLS,
        sensor_label="name",
    ),
    Preset(
        "power_watts",
        "kepler",
        "kepler_platform_watts",
        matchers=('source_type!="PowerSupply"',),
        parts=Parts.POWER_CONTROLS,
        sensors=POWER_CONTROLS,
        sensor_label="source_name",
        alias="Kepler",
    ),
    Preset(
        "power_watts",
        "redfish_exporter",
        "redfish_chassis_power_average_consumed_watts",
        parts=Parts.POWER_CONTROLS,
        sensors=POWER_CONTROLS,
        sensor_label="power_voltage",
    ),
    Preset(
        "power_watts",
        "node_exporter",
        "node_hwmon_power_average_watt",
        # Graphics cards report their own power under the same metric.
        '$series and ignoring (sensor, chip_name) node_hwmon_chip_names{chip_name="power_meter"}',
        alias="ACPI",
    ),
    Preset(
        "power_watts",
        "kepler",
        "kepler_platform_watts",
        # This is what the supplies put out. Their losses heat the hall too.
        f"({_NEWEST_SUPPLIES}) / {_SUPPLY_EFFICIENCY}",
        matchers=('source_type="PowerSupply"',),
        parts=Parts.WORKING_SUPPLIES,
        alias="Kepler",
    ),
    Preset(
        "cpu_utilization",
        "node_exporter",
        "node_cpu_seconds_total",
        # The kernel times idleness exactly and only samples the rest, so the rest speaks only for
        # a CPU that never idles. Jitter puts an idle node a little under 0, and a full one over 1.
        f"round(clamp_max(clamp_min(avg without (cpu) (1 - {_IDLE} or {_BUSY}), 0), 1), 0.0001)",
        matchers=('mode=~"idle|iowait"',),
        one_per_node='cpu="0"',
    ),
    Preset(
        "cpu_utilization",
        "telegraf",
        "cpu_usage_idle",
        "clamp_min(1 - ($series + cpu_usage_iowait{$only}) / 100, 0)",
        matchers=('cpu="cpu-total"',),
    ),
    Preset(
        "memory_utilization",
        "node_exporter",
        "node_memory_MemAvailable_bytes",
        "1 - $series / node_memory_MemTotal_bytes{$only}",
    ),
    Preset(
        "disk_utilization",
        "node_exporter",
        "node_disk_io_time_seconds_total",
        "clamp_max(avg without (device) (rate($selector[$window])), 1)",
        matchers=('device=~"(sd|vd|xvd)[a-z]+|nvme[0-9cn]+"',),
    ),
    Preset(
        "network_utilization",
        "node_exporter",
        "node_network_receive_bytes_total",
        "clamp_max(avg without (device) ("
        "(rate($selector[$window]) + rate(node_network_transmit_bytes_total{$only}[$window]))"
        " / (2 * (node_network_speed_bytes{$only} > 0))), 1)",
        matchers=('device=~"(en|eth|em|ib|p[0-9])[a-zA-Z0-9]*"',),
    ),
    Preset(
        "gpu_utilization",
        "dcgm-exporter",
        "DCGM_FI_DEV_GPU_UTIL",
        # For a MIG partition the first metric is absent or 0, and the second can stick at 0 for
        # a whole GPU. With neither, -1 sets the node aside. A GPU that pods share has a series
        # for each of them.
        "max by ($names, gpu, GPU_I_ID, GPU_I_PROFILE) ("
        '$series / 100 and DCGM_FI_DEV_GPU_UTIL{GPU_I_ID="",$only} or $stand_in'
        " or 0 * $series - 1)",
        stand_in="DCGM_FI_PROF_GR_ENGINE_ACTIVE",
        parts=Parts.GPUS,
    ),
)
