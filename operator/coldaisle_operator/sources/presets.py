"""What the common exporters offer. For each node and field, the first that has a value is used."""

from dataclasses import dataclass

from coldaisle_operator.sources.sensors import CLEAR_INLETS, INLETS, METERS, POWER_CONTROLS


@dataclass(frozen=True)
class Preset:
    field: str
    exporter: str
    metric: str
    expression: str = "$series"
    """`$series` is the metric's newest values, `$recent` its samples in the last `$window`,
    `$only` the matcher that leaves out other zones, `$sensors` the one for sensors' names, and
    `$names` the labels that can name a node."""
    matchers: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()
    sensor_label: str | None = None
    """Without one, every series is the first of `sensors`."""
    one_per_node: str | None = None
    """A matcher that keeps a listing of the series, or of their times, short."""
    is_summed: bool = False
    """Each series is one power supply. PromQL's own sum would hide that one has vanished."""

    @property
    def is_listed_exactly(self) -> bool:
        """Most hosts have hwmon series, and only the join tells whether any is the one wanted."""
        return not self.metric.startswith("node_hwmon")


_NOT_A_CARD = 'chip!~"nvme.*|.*[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}.*"'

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
        "node_exporter",
        "node_hwmon_temp_celsius",
        "$series * ignoring (label) group_left (label) node_hwmon_sensor_label{$sensors}",
        matchers=(_NOT_A_CARD,),
        sensors=CLEAR_INLETS,
        sensor_label="label",
    ),
    Preset("power_watts", "ipmi_exporter", "ipmi_power_watts", sensors=METERS, sensor_label="name"),
    Preset("power_watts", "ipmi_exporter", "ipmi_dcmi_power_consumption_watts", sensors=("DCMI",)),
    Preset(
        "power_watts",
        "idrac_exporter",
        "idrac_power_control_consumed_watts",
        sensors=POWER_CONTROLS,
        sensor_label="name",
    ),
    Preset(
        "power_watts",
        "idrac_exporter",
        "idrac_power_supply_input_watts",
        sensors=("Supplies",),
        is_summed=True,
    ),
    Preset(
        "power_watts",
        "redfish_exporter",
        "redfish_chassis_power_average_consumed_watts",
        sensors=POWER_CONTROLS,
        sensor_label="power_voltage",
    ),
    Preset(
        "power_watts",
        "kepler",
        "kepler_platform_watts",
        matchers=('source_type="PowerSupply"',),
        sensors=("Kepler",),
        is_summed=True,
    ),
    Preset(
        "power_watts",
        "kepler",
        "kepler_platform_watts",
        matchers=('source_type!="PowerSupply"',),
        sensors=("Kepler",),
    ),
    Preset(
        "power_watts",
        "node_exporter",
        "node_hwmon_power_average_watt",
        # Graphics cards report their own power under the same metric.
        '$series and ignoring (sensor, chip_name) node_hwmon_chip_names{chip_name="power_meter"}',
        sensors=("ACPI",),
    ),
    Preset(
        "cpu_utilization",
        "node_exporter",
        "node_cpu_seconds_total",
        # Beside a gap in the samples `rate` comes out too low, which would read as load. Jitter
        # puts an idle node a little under 0 and rounding a full one over 1, and both are known.
        "round(clamp_min(1 - avg without (cpu) (sum without (mode) (deriv($recent))), 0), 0.0001)",
        matchers=('mode=~"idle|iowait"',),
        one_per_node='cpu="0"',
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
        "clamp_max(avg without (device) (rate($recent)), 1)",
        matchers=('device=~"(sd|vd|xvd)[a-z]+|nvme[0-9cn]+"',),
    ),
    Preset(
        "network_utilization",
        "node_exporter",
        "node_network_receive_bytes_total",
        "clamp_max(avg without (device) ("
        "(rate($recent) + rate(node_network_transmit_bytes_total{$only}[$window]))"
        " / (2 * (node_network_speed_bytes{$only} > 0))), 1)",
        matchers=('device=~"(en|eth|em|ib|p[0-9])[a-zA-Z0-9]*"',),
    ),
    Preset(
        "gpu_utilization",
        "dcgm-exporter",
        "DCGM_FI_DEV_GPU_UTIL",
        # A GPU that pods share has a series for each of them.
        "avg by ($names) (max by ($names, gpu) ($series)) / 100",
    ),
)
