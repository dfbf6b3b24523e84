"""CoolingUnit: where a unit's points are, what they read, and what Coldaisle has done to it."""

from typing import Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from coldaisle_cluster.resources.base import (
    GROUP,
    HOST_PATTERN,
    NAME_PATTERN,
    Column,
    Condition,
    FinalizedMetadata,
    Resource,
)
from coldaisle_models.cooling_units.unit import UnitMemory, UnitState
from coldaisle_models.support.schema import Schema

RESTORE_FINALIZER = f"{GROUP}/restore-set-point"
"""On a CoolingUnit from before its first write until the set point that was found is back."""

RESUME_ANNOTATION = f"{GROUP}/resume"

_OBJECT_ID = r"^(analog|binary|multi-state)-(input|output|value),(0|[1-9][0-9]{0,5}|[1-3][0-9]{6})$"
_OID = r"^\.?1(\.[0-9]{1,10}){3,}$"

_LOCATORS = {"modbus": "address", "bacnet": "objectId", "snmp": "oid"}
_PLACES = (
    "watchdog",
    *(f"points.{name}" for name in ("supplyAir", "returnAir", "fanSpeed", "power")),
)


def _has(path: str, root: str = "self") -> str:
    """CEL for whether that field is set, when its parent may be absent too."""
    parts = path.split(".")
    return " && ".join(f"has({root}.{'.'.join(parts[: n + 1])})" for n in range(len(parts)))


def _is_unchanged(field: str) -> str:
    new, old = f"self.spec.{field}", f"oldSelf.spec.{field}"
    return f"(has({new}) ? has({old}) && {new} == {old} : !has({old}))"


_ONE_PROTOCOL = "set exactly one of modbus, bacnet and snmp"
_SPEC_RULES = {
    _ONE_PROTOCOL: "[has(self.modbus), has(self.bacnet), has(self.snmp)].exists_one(x, x)",
    "modbus needs an address, or a Liebert profile": (
        "!has(self.modbus) || has(self.modbus.address) || has(self.profile)"
    ),
    "snmp needs an oid, or a profile": (
        "!has(self.snmp) || has(self.snmp.oid) || has(self.profile)"
    ),
    "a Liebert profile needs modbus, and any other needs snmp": (
        "!has(self.profile) || "
        "(self.profile.startsWith('Liebert') ? has(self.modbus) : has(self.snmp))"
    ),
    "StulzWIB8000 needs snmp.index, and nothing else takes one": (
        f"(has(self.profile) && self.profile == 'StulzWIB8000') == ({_has('snmp.index')})"
    ),
    **{
        f"with {protocol}, the watchdog and each point need an {locator}": (
            f"!has(self.{protocol}) || "
            + " && ".join(f"(!({_has(p)}) || has(self.{p}.{locator}))" for p in _PLACES)
        )
        for protocol, locator in _LOCATORS.items()
    },
}
_PINNED = (*_LOCATORS, "zone", "profile", "temperatureUnit", "regulates")
_OWES = "status.memory.owesRestore"
_PINNED_RULE: dict[str, Any] = {
    "rule": f"!({_has(_OWES, 'oldSelf')} && oldSelf.{_OWES}) || "
    + " && ".join(map(_is_unchanged, _PINNED)),
    "message": "the unit's set point must be restored first: set mode to Observe",
}


class Point(Schema):
    """A value in the unit. Give the address, objectId or oid, as suits the unit's protocol."""

    address: int | None = Field(default=None, ge=0, le=65535)
    """A zero-based Modbus register."""
    table: Literal["Holding", "Input"] = "Holding"
    """A manual's 4xxxx registers are Holding, and its 3xxxx are Input."""
    format: Literal["Int16", "UInt16", "UInt32", "Float32"] = "Int16"
    """The last two take two registers, with the high word first."""
    object_id: str | None = Field(default=None, pattern=_OBJECT_ID, max_length=32)
    """A BACnet object, such as analog-input,3."""
    oid: str | None = Field(default=None, pattern=_OID, max_length=256)
    """A numeric SNMP OID, with its index."""
    scale: float = Field(default=1.0, gt=0)
    """What the value is multiplied by."""


class Points(Schema):
    """What else is read. It feeds the zone's telemetry wherever nothing else gives that field."""

    supply_air: Point | None = None
    """In the unit's degrees."""
    return_air: Point | None = None
    """In the unit's degrees."""
    fan_speed: Point | None = None
    """In percent."""
    power: Point | None = None
    """In watts. The sum over a zone's units counts as its whole cooling."""


class Watchdog(Schema):
    """A point that the unit expects to keep changing. If it does not, the unit must return to a
    safe set point by itself. Coldaisle writes 0 and 1 in turn, and only over 0 or 1."""

    address: int | None = Field(default=None, ge=0, le=65535)
    """A zero-based Modbus holding register."""
    object_id: str | None = Field(default=None, pattern=_OBJECT_ID, max_length=32)
    """A BACnet object, analog or binary."""
    oid: str | None = Field(default=None, pattern=_OID, max_length=256)
    """A numeric SNMP OID."""
    timeout_seconds: int = Field(ge=3, le=86400)
    """As set in the unit. Only one of at most 180 lets Coldaisle write warmer air."""
    fallback_celsius: float | None = Field(default=None, ge=5, le=45)
    """The set point that the unit then takes, if not the one that Coldaisle found."""


class _Connection(Schema):
    host: str = Field(pattern=HOST_PATTERN, max_length=253)
    """The unit's name or address."""
    scale: float | None = Field(default=None, ge=0.0001, le=2)
    """The set point in degrees is its value times this. By default 1, or the profile's."""


class Modbus(_Connection):
    """A unit that speaks Modbus TCP."""

    port: int = Field(default=502, ge=1, le=65535)
    """Its TCP port."""
    device_id: int = Field(default=1, ge=1, le=255)
    """Its unit identifier. 0 would be a broadcast."""
    address: int | None = Field(default=None, ge=0, le=65535)
    """The set point's zero-based holding register. A manual's 40023 is usually 22."""


class Bacnet(_Connection):
    """A unit that speaks BACnet/IP at its own address, and not behind a router."""

    port: int = Field(default=47808, ge=1, le=65535)
    """Its UDP port."""
    object_id: str = Field(pattern=r"^analog-(output|value),[0-9]{1,7}$", max_length=32)
    """The set point's object, such as analog-value,1."""
    priority: int = Field(default=16, ge=7, le=16)
    """Of Coldaisle's commands. At 16, the lowest, everyone else's win."""


class Snmp(_Connection):
    """A unit that speaks SNMP."""

    port: int = Field(default=161, ge=1, le=65535)
    """Its UDP port."""
    oid: str | None = Field(default=None, pattern=_OID, max_length=256)
    """The set point's numeric OID, with its index."""
    index: str | None = Field(default=None, pattern=r"^[0-9]{1,5}(\.[0-9]{1,5}){2}$", max_length=17)
    """For StulzWIB8000: the unit's bus, address and module, such as 1.2.1."""
    version: Literal["v2c", "v3"] = "v2c"
    """v3 is always authenticated and encrypted."""
    secret_name: str = Field(pattern=NAME_PATTERN, max_length=253)
    """A Secret in Coldaisle's namespace with `community`, or for v3 with `username`,
    `authPassword` and `privPassword`."""
    auth_protocol: Literal["MD5", "SHA", "SHA256", "SHA512"] = "SHA"
    """For v3."""
    priv_protocol: Literal["AES", "AES256"] = "AES"
    """For v3."""


class CoolingUnitSpec(Schema):
    """Where the unit is, and whether Coldaisle may set it."""

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                {"rule": rule, "message": message} for message, rule in _SPEC_RULES.items()
            ]
        }
    )

    zone: str = Field(min_length=1, max_length=253)
    """The zone that it cools."""
    mode: Literal["Observe", "Control"] = "Observe"
    """Only in Control is anything written."""
    modbus: Modbus | None = None
    bacnet: Bacnet | None = None
    snmp: Snmp | None = None
    profile: Literal["LiebertICOM", "LiebertICOMSupply", "APCInRowRC", "StulzWIB8000"] | None = None
    """The documented points of a product, for whatever is not given here."""
    regulates: Literal["Supply", "Return"] | None = None
    """The air that the set point governs. By default Supply, or the profile's."""
    temperature_unit: Literal["Celsius", "Fahrenheit"] = "Celsius"
    """Of the set point and of the air's points."""
    step_degrees: float | None = Field(default=None, ge=0.01, le=2)
    """The smallest change of set point that the unit takes. By default 0.1. With Modbus and SNMP it
    is rounded up to a multiple of the scale."""
    points: Points = Points()
    watchdog: Watchdog | None = None

    @model_validator(mode="after")
    def _has_one_protocol(self) -> Self:
        if [self.modbus, self.bacnet, self.snmp].count(None) != 2:
            raise ValueError(_ONE_PROTOCOL)
        return self

    def is_same_unit(self, other: Self) -> bool:
        """Whether both have the same set point, and mean the same by it."""
        mine, theirs = self.model_dump(), other.model_dump()
        return all(mine[field] == theirs[field] for field in _PINNED)

    @property
    def connection(self) -> Modbus | Bacnet | Snmp:
        connection = self.modbus or self.bacnet or self.snmp
        assert connection
        return connection


class CoolingUnitStatus(Schema):
    """What the unit last reported. A value that could not be read or believed is absent."""

    state: UnitState | None = None
    """The Ready condition's message explains it."""
    observed_at: AwareDatetime | None = None
    """When the unit last answered."""
    set_point_celsius: float | None = None
    """As decoded, even if it is implausible."""
    supply_celsius: float | None = None
    """The air that it delivers."""
    return_celsius: float | None = None
    """The air that it draws in."""
    fan_speed: float | None = None
    """As a share of full speed, 0 to 1."""
    power_watts: float | None = None
    """The electricity that it draws."""
    memory: UnitMemory = UnitMemory()
    seen_resume: str | None = None
    """The value of the annotation coldaisle.dev/resume that was last acted on."""
    conditions: tuple[Condition, ...] = ()
    """What needs attention."""


class CoolingUnit(Resource):
    """A cooling unit that Coldaisle reads and, in Control, sets to its zone's advice."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [_PINNED_RULE]})

    plural = "coolingunits"
    short_name = "cu"
    columns = (
        Column("Zone", "string", ".spec.zone"),
        Column("Mode", "string", ".spec.mode"),
        Column("State", "string", ".status.state"),
        Column("Set point", "number", ".status.setPointCelsius"),
        Column("Found at", "number", ".status.memory.firstCelsius"),
        Column("Supply", "number", ".status.supplyCelsius"),
        Column("Return", "number", ".status.returnCelsius", is_wide=True),
        Column("Fan", "number", ".status.fanSpeed", is_wide=True),
        Column("Watts", "number", ".status.powerWatts", is_wide=True),
        Column("Observed", "date", ".status.observedAt"),
    )

    metadata: FinalizedMetadata
    spec: CoolingUnitSpec
    status: CoolingUnitStatus = CoolingUnitStatus()

    @property
    def is_held(self) -> bool:
        """Whether Coldaisle has something to undo, on the unit or on this resource."""
        has_finalizer = RESTORE_FINALIZER in (self.metadata.finalizers or ())
        return has_finalizer or self.status.memory.owes_restore
