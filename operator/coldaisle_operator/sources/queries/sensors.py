"""The names that vendors give a server's inlet and its whole power, best first.

Only whole names count: `PSU1 Inlet`, `Inlet Water Temp` and `DIMM_Inlet_TEMP` are other air or
water, and over IPMI `Chassis Power` and `PSU Power` are those of a shared enclosure. After the
known names comes any other that is made of the same words.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_GAP = r"[\W_]*"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]")


class Sensor(NamedTuple):
    pattern: str
    """A regular expression for the whole name, which Python and Prometheus read alike."""
    id: str | None = None
    """Tells it from others of the same name."""
    unless: str | None = None
    """A regular expression for words that the name must not have."""

    def fits(self, name: str) -> bool:
        if self.unless and re.search(self.unless, name, re.IGNORECASE):
            return False
        return bool(re.fullmatch(self.pattern, name, re.IGNORECASE | re.ASCII))


class Rule(NamedTuple):
    """One way to find a field among a server's sensors. Several parts are summed."""

    parts: tuple[Sensor, ...]
    name: str | None = None
    """What it was made from, if it is for one name."""
    is_each_supply: bool = False
    """Every name that fits is a power supply, and they are summed."""
    is_guess: bool = False
    """It goes by a name's words, so it yields to what any other exporter is known to give."""


@lru_cache(maxsize=4096)
def named(name: str, field: str = "") -> Rule:
    """The rule for `NAME`, `NAME@ID` or, for power, several of those with ` + ` between.

    Exporters differ in letter case and in what, if anything, they put between words.
    """
    parts = []
    for part in name.split(" + ") if field == "power_watts" else [name]:
        text, _, id_ = part.partition("@")
        parts.append(Sensor(_GAP.join(["", *_WORD.findall(text), ""]), id_.strip() or None))
    return Rule(tuple(parts), name)


def _worded(needed: str, optional: str, numbers: str = "0-9") -> Rule:
    """For names with one of the `needed` words, and else only `optional` ones and numbers."""
    rest = rf"(?:[\W_{numbers}]|{optional})*"
    return Rule((Sensor(f"{rest}(?:{needed}){rest}"),), is_guess=True)


ANY_NAME = Rule((Sensor(".*"),))

_OF_AIR = (
    "sys|system|board|chassis|server|front|fp|panel|air|ambient|amb|virtual|sensor"
    "|temperature|temp|tmp|t|c"
)
CLEAR_INLETS = (
    named("System Board Inlet Temp"),  # Dell over Redfish
    named("Inlet Temp"),  # Dell from 12G on, Huawei, Inspur, Supermicro, OpenBMC
    named("01-Inlet Ambient"),  # HPE
    named("01-Front Ambient"),
    named("FP_TEMP_SENSOR"),  # Cisco
    named("INLET_AIR_TEMP"),  # Gigabyte
    named("Front Panel Temp"),  # Intel, OpenBMC
    named("Fnt Pnl Temp"),  # NEC
    named("SYS_Air_Inlet"),  # Tyan
    named("SysInletTemp"),  # OpenBMC
    named("MB_Inlet_TEMP"),  # AMI MegaRAC
    named("MB_INLET_TEMP_C"),  # OpenBMC
)
INLETS = (
    *CLEAR_INLETS,
    # From a BMC these are the inlet. From a driver in the host, they can be any air.
    named("Ambient Temp"),  # Dell up to 11G, Lenovo
    named("Ambient Virtual Temp"),  # OpenBMC
    named("Ambient 0 Temp"),
    named("Ambient"),  # Fujitsu
    _worded("inlet|intake|panel|fp", _OF_AIR),
    _worded("ambient|amb", _OF_AIR),
)

_SUPPLY = rf"(?:psu?|power{_GAP}supply){_GAP}[0-9]+{_GAP}"
_INPUT = rf"(?:pin|(?:input|in){_GAP}(?:power|pwr)|(?:power|pwr){_GAP}(?:input|in))"
_OF_WHOLE_POWER = (
    "sys|system|board|server|node|platform|total|input|in|ac|avg|consumption|consumed|usage|meter|w"
)
METERS = (
    named("Pwr Consumption"),  # Dell from 12G on
    named("System Level"),  # Dell up to 11G
    named("Power Meter"),  # HPE
    named("Sys Power"),  # Lenovo, Gigabyte
    named("POWER_USAGE"),  # Cisco
    named("Total Power"),  # Fujitsu, Inspur, OpenBMC
    Rule((Sensor(_SUPPLY + _INPUT),), is_each_supply=True),  # Intel, ASUS, Inspur
    named("Power"),  # Huawei
    named("Instantaneous power reading"),  # DCMI, through Telegraf
    # Not with a number: `Power 1` and `Power 2` are supplies.
    _worded("power|pwr|pw", _OF_WHOLE_POWER, numbers=""),
    # HP G7. Later ones have these too, beside their meter.
    Rule((Sensor(f"power{_GAP}supply{_GAP}[0-9]+"),), is_each_supply=True),
)

_PARTS = (
    "cpu|proc|mem|dimm|gpu|accel|fpga|fan|ps[u0-9]|suppl|stor|drive|disk|hdd|ssd|nvme|pci"
    "|sub.?sys|encl|rack"
)
POWER_CONTROLS = (
    named("System Power Control"),
    named("Server Power Control"),
    named(""),  # Not all BMCs give a name.
    Rule((Sensor(".*", unless=f"{_PARTS}|chassis"),)),
    # To Redfish a server's own box is a chassis, as at Inspur and in OpenBMC.
    Rule((Sensor(".*", unless=_PARTS),)),
)
"""Redfish's `PowerControl` entries are the whole server's, unless their name says otherwise."""

_OF_CPU = r"(?:[\W_0-9]|temperature|temp|tmp|sens|sensor|core|die|package|pkg|c)*"
CPU_NAMES = f"(?i)temp|{_OF_CPU}(?:cpu|proc|processor|p[0-9]){_OF_CPU}"
"""A CPU's own temperature, which Dell calls just `Temp`. Any other word rules a name out: `DTS`,
`Margin` and `Therm Ctrl` are distances to throttling, and `VR` or `DIMM` are other parts."""
SUPPLY_FAN_NAMES = r"(?i)(?:.*[\W_])?(?:psu?|pws|p/s|power)(?:[\W_0-9].*|fan.*)?"


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """The same for every spelling of a name."""
    return "".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def parts_among(rule: Rule, names: frozenset[str]) -> tuple[tuple[str, str | None], ...]:
    """The key and any id of each sensor that `rule` finds among a server's."""
    found: list[tuple[str, str | None]] = []
    for part in rule.parts:
        keys = sorted({key_of(name) for name in names if part.fits(name)})
        found += [(key, part.id) for key in (keys if rule.is_each_supply else keys[:1])]
    return tuple(found)


def pattern_of(rules: Sequence[Rule]) -> str:
    """A short regular expression for all the names that the rules can find."""
    wide = [part for rule in rules if rule.name is None for part in rule.parts]
    patterns = {part.pattern for part in wide}
    for rule in rules:
        if rule.name is not None and not any(part.fits(rule.name) for part in wide):
            patterns |= {part.pattern for part in rule.parts}
    return ".*" if ".*" in patterns else f"(?i)({'|'.join(sorted(patterns))})"
