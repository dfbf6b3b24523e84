"""What exporters list for a server, and the value that is true of it."""

from coldaisle_operator.sources.matching.names import Machine

INLET, POWER = "inlet_celsius", "power_watts"


def ipmi(metric, readings):
    return [(metric, {"id": n, "name": name}, value) for n, (name, value) in enumerate(readings)]


def air(*readings):
    return ipmi("ipmi_temperature_celsius", readings)


def watts(*readings):
    return ipmi("ipmi_power_watts", readings)


def dcmi(value):
    return [("ipmi_dcmi_power_consumption_watts", {}, value)]


def kepler(kind, *values, names=("",) * 3):
    labels = ({"source_type": kind, "source_id": n, "source_name": names[n]} for n in range(3))
    return [("kepler_platform_watts", *pair) for pair in zip(labels, values, strict=False)]


def controls(*readings):
    return ipmi("idrac_power_control_consumed_watts", readings)


def telegraf(metric, unit, *readings):
    return [(metric, {"name": name, "unit": unit}, value) for name, value in readings]


def gpus(*readings):
    return [("DCGM_FI_DEV_GPU_UTIL", {"gpu": g, "pod": p}, value) for g, p, value in readings]


def mig(metric, *readings):
    """The partitions of GPU 1, each as its slices and its value."""
    return [
        (metric, {"gpu": 1, "GPU_I_ID": n, "GPU_I_PROFILE": f"{slices}g.10gb"}, value)
        for n, (slices, value) in enumerate(readings)
    ]


GPU, UTIL, ACTIVE = "gpu_utilization", "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
INLETS = [
    *("Inlet Temp", "Ambient Temp", "System Board Inlet Temp", "01-Inlet Ambient", "Ambient"),
    *("01-Front Ambient", "FP_TEMP_SENSOR", "Inlet", "INLET_AIR_TEMP", "Inlet_Temp", "inlet_temp"),
    *("Front Panel Temp", "MB_Inlet_TEMP", "Fnt Pnl Temp", "SYS_Air_Inlet", "SysInletTemp"),
    *("FRONT_PANEL_TEMP", "Ambient Virtual Temp", "Ambient 0 Temp", "MB_INLET_TEMP_C"),
    *("SystemBoardInletTemp", "InletTemp", "Chassis Intake Temp", "Temp_Ambient_FP", "T_AMB"),
    *("Inlet Temp 1", "INLET_TEMP_SENSOR", "Front Inlet Temperature", "AmbientTemp", "02-Intake"),
]
OTHER_AIR = [
    (name, 15)
    for name in (
        *("Exhaust Temp", "Temp", "Temp 1", "15-P/S 1 Inlet", "FAN1_INLET", "IOH inlet"),
        *("MLB inlet_1", "System Temp", "Peripheral Temp", "Inlet Water Temp", "RISER1_INLET_TMP"),
        *("Outlet Temp", "PSU1 Inlet", "MB_TEMP1", "DIMM_Inlet_TEMP", "MB_Air_Inlet"),
        *("PCI-E_Air_Inlet", "Psu0InletTemp2", "S0_CPUInlet", "CXL_INLET_TEMP_C"),
        *("PDB_INLET_TEMP_C", "GPU0InletTemp", "Front Board Temp", "Rear Ambient"),
    )
]
METERS = [
    *("Pwr Consumption", "System Level", "Power Meter", "Sys Power", "POWER_USAGE", "Power"),
    *("Total Power", "SYS_POWER", "Total_Power", "total_power"),
    *("SystemBoardPwrConsumption", "PW Consumption", "Node_Power", "Total Input Power", "SysPwr"),
]
OTHER_POWER = [
    (name, 90)
    for name in (
        *("PwrMeter Output", "Chassis Power", "PSU Power", "CPU Power", "Mem Power"),
        *(
            "Sys Fan Pwr",
            "PSU1 AC In Pwr",
            "Total Power Out",
            "PSU1 Power",
            "Power 1",
            "Total CPU Power",
        ),
    )
]
BAD = {INLET: ("NaN", 0, 4, 121, 127, -128, -47, 255, 65535), POWER: ("NaN", 0, 65535, 4.29e6)}
R510 = air(("Ambient Temp", 29), ("Ambient Temp", 21), ("Ambient Temp", 31))
INTEL = "PS1 Input Power", "PS2 Input Power"

CPU, FAN = "cpu_celsius", "fan_rpm"
CPUS = ("Temp", "CPU1 Temp", "02-CPU 1", "96-CPU 2 PkgTmp", "P1_TEMP_SENS", "TEMP_CPU0", "cpu_temp")
NOT_CPUS = air(
    *((name, 99) for name in ("CPU0_DTS", "P1 Therm Margin", "CPU1 VR Temp", "P1-DIMMA1 Temp")),
    *((name, 99) for name in ("S0_CPUInlet", "Exhaust Temp", "PCH Temp", "Temp 2", "CPU Tjmax")),
)


def fans(metric, unit_label, *readings):
    return [
        (metric, {"name": name, "fan": name, unit_label: unit}, value)
        for name, unit, value in readings
    ]


# A node's series, a field and its value, and any sensor that the node's annotation chooses.
CASES = {
    **{f"inlet {n}": (air(*OTHER_AIR, (n, 21)), INLET, 21) for n in INLETS},
    **{f"meter {n}": (watts(*OTHER_POWER, (n, 300)), POWER, 300) for n in METERS},
    **{f"bad inlet {v}": (air(("Inlet Temp", v), *OTHER_AIR), INLET, None) for v in BAD[INLET]},
    **{f"bad power {v}": (watts(("Sys Power", v), *OTHER_POWER), POWER, None) for v in BAD[POWER]},
    **{f"CPU {n}": (NOT_CPUS + air((n, 71)), CPU, 71) for n in CPUS},
    "the hottest working CPU": (air(*(("Temp", v) for v in (55, 78, 127, "NaN"))), CPU, 78),
    "only margins": (NOT_CPUS + air(("Temp", -47), ("CPU2 Temp", 0)), CPU, None),
    "CPU packages in hwmon": (
        [
            ("node_hwmon_temp_celsius", {"chip": chip, "sensor": "temp1"}, value)
            for chip, value in (
                ("platform_coretemp_0", 60),
                ("platform_coretemp_1", 66),
                ("nvme_nvme0", 80),
            )
        ],
        CPU,
        66,
    ),
    "the hottest GPU": (
        [("DCGM_FI_DEV_GPU_TEMP", {"gpu": n, "pod": n}, v) for n, v in enumerate((40, 84, 9e18))],
        "gpu_celsius",
        84,
    ),
    "the server's turning fans": (
        ipmi(
            "ipmi_fan_speed_rpm",
            [("Fan1A", 9000), ("Fan1B", 8000), ("Fan2A", 0), ("PSU1 Fan", 2000)],
        ),
        FAN,
        8500,
    ),
    "fans in percent and in RPM": (
        fans("idrac_sensors_fan_speed", "units", ("1", "percent", 120), ("2", "rpm", 6000)),
        FAN,
        6000,
    ),
    "percent called RPM": (
        fans("redfish_chassis_fan_rpm", "fan_unit", ("1", "Percent", 38), ("2", "", 38)),
        FAN,
        None,
    ),
    "only other air": (air(*OTHER_AIR), INLET, None),
    "only other power": (watts(*OTHER_POWER), POWER, None),
    "a very hot inlet": (air(("Inlet Temp", 55)), INLET, 55),
    "a very cold inlet": (air(("Inlet Temp", 8)), INLET, 8),
    "supplies with the inlet's name": (R510, INLET, 21),
    "disabled namesakes": (air(("Ambient Temp", "NaN"), ("Ambient Temp", 21)), INLET, 21),
    "two supplies": (watts(*zip(INTEL, (180, 120), strict=True)), POWER, 300),
    "a supply that stands by": (watts(*zip(INTEL, (300, 0), strict=True)), POWER, 300),
    "a silent supply": (watts(*zip(INTEL, (150, "NaN"), strict=True)), POWER, None),
    "one supply fitted": (watts((INTEL[0], 300)), POWER, 300),
    "four supplies": (watts(*((f"PS{n} Input Power", 75) for n in (1, 2, 3, 4))), POWER, 300),
    "supplies from 0": (watts(("PSU0_PIN", 200), ("PSU1_PIN", 100), ("PSU1_POUT", 9)), POWER, 300),
    "HP G7": (watts(("Power Supply 1", 160), ("Power Supply 2", 140)), POWER, 300),
    "HPE": (watts(("Power Supply 1", 160), ("Power Meter", 300)), POWER, 300),
    "DCMI before a guess": (watts(("Input Power", 150)) + dcmi(300), POWER, 300),
    "another exporter's inlet before a guess": (
        air(("Board Inlet", 29)) + ipmi("idrac_sensors_temperature", [("Inlet Temp", 21)]),
        INLET,
        21,
    ),
    "accelerators": (controls(("Accelerator Power", 90), ("Chassis Power", 300)), POWER, 300),
    "DCMI alone": (dcmi(300), POWER, 300),
    "DCMI for a failed meter": (watts(("Pwr Consumption", 0)) + dcmi(300), POWER, 300),
    "idrac_exporter's inlet": (
        [("idrac_sensors_temperature", {"name": "Inlet Temp", "units": "celsius"}, 21)],
        INLET,
        21,
    ),
    "idrac_exporter's meter": (
        ipmi("idrac_power_control_consumed_watts", [("CPU Sub-system Power", 90), ("", 300)]),
        POWER,
        300,
    ),
    "idrac_exporter's supplies": (
        [("idrac_power_supply_input_watts", {"id": n}, 150) for n in (0, 1)],
        POWER,
        300,
    ),
    "Inspur's meter": (controls(("Chassis Power", 300)), POWER, 300),
    "a blade in its chassis": (controls(("Chassis Power", 3000), ("Blade 2", 300)), POWER, 300),
    "only parts' power": (controls(("CPU Sub-system Power", 90), ("Memory", 9)), POWER, None),
    "Telegraf's inlet": (
        telegraf("ipmi_sensor_value", "degrees_c", ("psu1_inlet", 15), ("01-inlet_ambient", 21)),
        INLET,
        21,
    ),
    "Telegraf's older meter": (telegraf("ipmi_sensor", "watts", ("sys_power", 300)), POWER, 300),
    "Telegraf's percentage": (telegraf("ipmi_sensor", "percent", ("power", 50)), POWER, None),
    "Telegraf's Redfish inlet": (
        ipmi("redfish_thermal_temperatures_reading_celsius", [("Chassis Intake Temp", 21)]),
        INLET,
        21,
    ),
    "Telegraf's Redfish meter": (
        ipmi("redfish_power_powercontrol_power_consumed_watts", [("System Power Control", 300)]),
        POWER,
        300,
    ),
    "Telegraf's CPU": (
        [(f"cpu_usage_{m}", {"cpu": "cpu-total"}, v) for m, v in (("idle", 70), ("iowait", 5))],
        "cpu_utilization",
        0.25,
    ),
    "Kepler's supplies and their losses": (kepler("PowerSupply", 188, 94), POWER, 300),
    "Kepler's meter": (kepler("PowerControl", 300), POWER, 300),
    "Kepler's unnamed parts": (kepler("PowerControl", 90, 300, 20), POWER, 300),
    "Kepler's named parts": (
        kepler("PowerControl", 300, 90, names=("Server Power Control", "CPU Sub-system Power", "")),
        POWER,
        300,
    ),
    "Kepler chosen": (dcmi(200) + kepler("PowerControl", 300), POWER, 300, "Kepler"),
    "Kepler's CPUs": ([("kepler_node_cpu_watts", {"zone": "package"}, 90)], POWER, None),
    "shared GPUs": (gpus((0, "a", 80), (0, "b", 80), (1, "c", 20)), "gpu_utilization", 0.5),
    "MIG": (mig(UTIL, (3, 0), (3, 0)) + mig(ACTIVE, (3, 0.9), (3, 0.9)), GPU, 0.9),
    "MIG of unequal parts": (mig(ACTIVE, (4, 1), (1, 0)), GPU, 0.8),
    "MIG beside a whole GPU": (gpus((0, "a", 20)) + mig(ACTIVE, (1, 1), (1, 0.6)), GPU, 0.5),
    "MIG without profiling": (gpus((0, "a", 20)) + mig(UTIL, (3, 0)), GPU, None),
    "profiling stuck at 0": ([*gpus((0, "a", 90)), (ACTIVE, {"gpu": 0, "pod": "a"}, 0)], GPU, 0.9),
    "a blank GPU": (gpus((0, "a", 9223372036854775794)), "gpu_utilization", None),
    "a chosen inlet": (air(("Temp (1)", 19), ("Inlet Temp", 30)), INLET, 19, "Temp (1)"),
    "a chosen namesake": (R510, INLET, 31, "Ambient Temp@2"),
    "a chosen sum": (watts(("A", 200), ("B", 100), ("Power", 5)), POWER, 300, "A + B"),
    "half of a chosen sum": (watts(("A", 200), ("Power", 5)), POWER, None, "A + B"),
    "DCMI chosen": (watts(("Sys Power", 3000)) + dcmi(300), POWER, 300, "DCMI"),
    "none chosen": (dcmi(300), POWER, None, "none"),
    "PromQL chosen": (air(("Inlet Temp", 21)), INLET, None, '"} or vector(20) #\\'),
}
NODES = {case: f"case-{number}" for number, case in enumerate(CASES)}
MACHINES = [
    Machine(NODES[case], sensors={field: chosen[0]} if chosen else {})
    for case, (_, field, _, *chosen) in CASES.items()
]
