"""What the common exporters offer of a server's processors and fans."""

import json

from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_operator.sources.queries.presets import NOT_A_CARD, TELEGRAF_IPMI, Preset
from coldaisle_operator.sources.queries.sensors import CPU_NAMES, SUPPLY_FAN_NAMES

_IS_CPU = f"=~{json.dumps(CPU_NAMES)}"
_NOT_OF_A_SUPPLY = f"!~{json.dumps(SUPPLY_FAN_NAMES)}"
# Intel's coretemp and AMD's k10temp, whose first sensor is that of the whole package.
_CPU_CHIPS = 'chip=~"platform_coretemp_[0-9]+|pci0000:00_0000:00:1[89]_3"'


def _internal(field: str, exporter: str, metric: str, *matchers: str) -> Preset:
    """A node's hottest processor or its fans' mean, over the sensors that have a possible value.

    Prometheus aggregates them, as a server has dozens, and an empty socket or fan bay is no fault.
    """
    low, high = POSSIBLE[field]
    operation = "avg" if field == "fan_rpm" else "max"
    # An exporter's pod tells whether it polls other machines. A GPU's pod is the one that uses it.
    labels = "$names" if field == "gpu_celsius" else "$names, pod"
    expression = f"{operation} by ({labels}) ($series >= {low:g} <= {high:g})"
    return Preset(field, exporter, metric, expression, matchers)


INTERNAL_PRESETS = (
    _internal(
        "cpu_celsius", "node_exporter", "node_hwmon_temp_celsius", _CPU_CHIPS, 'sensor="temp1"'
    ),
    _internal("cpu_celsius", "ipmi_exporter", "ipmi_temperature_celsius", f"name{_IS_CPU}"),
    _internal(
        "cpu_celsius",
        "idrac_exporter",
        "idrac_sensors_temperature",
        'units=~"celsius|"',
        f"name{_IS_CPU}",
    ),
    _internal(
        "cpu_celsius", "redfish_exporter", "redfish_chassis_temperature_celsius", f"sensor{_IS_CPU}"
    ),
    _internal("cpu_celsius", "telegraf", TELEGRAF_IPMI, 'unit="degrees_c"', f"name{_IS_CPU}"),
    _internal(
        "cpu_celsius", "telegraf", "redfish_thermal_temperatures_reading_celsius", f"name{_IS_CPU}"
    ),
    _internal("gpu_celsius", "dcgm-exporter", "DCGM_FI_DEV_GPU_TEMP"),
    _internal("fan_rpm", "ipmi_exporter", "ipmi_fan_speed_rpm", f"name{_NOT_OF_A_SUPPLY}"),
    _internal(
        "fan_rpm",
        "idrac_exporter",
        "idrac_sensors_fan_speed",
        'units=~"(?i)rpm"',
        f"name{_NOT_OF_A_SUPPLY}",
    ),
    _internal(
        "fan_rpm",
        "redfish_exporter",
        "redfish_chassis_fan_rpm",
        'fan_unit=~"(?i)rpm|"',
        f"fan{_NOT_OF_A_SUPPLY}",
    ),
    _internal("fan_rpm", "telegraf", TELEGRAF_IPMI, 'unit="rpm"', f"name{_NOT_OF_A_SUPPLY}"),
    _internal("fan_rpm", "telegraf", "redfish_thermal_fans_reading_rpm", f"name{_NOT_OF_A_SUPPLY}"),
    _internal("fan_rpm", "node_exporter", "node_hwmon_fan_rpm", NOT_A_CARD),
)
