"""NodePower: how a node is switched, and the step that it is at."""

from typing import Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from coldaisle_cluster.resources.base import (
    GROUP,
    HOST_PATTERN,
    NAME_PATTERN,
    Column,
    FinalizedMetadata,
    Resource,
)
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import Schema

START_FINALIZER = f"{GROUP}/start-node"
"""On a NodePower from before its node is cordoned until that node is handed back."""

_LOOPBACK = r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])"
_HOST = r"([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:.]+\])"
_SYSTEM_URL = rf"^(https://{_HOST}|http://{_LOOPBACK})(:[0-9]{{1,5}})?/[^\s?#]+$"
"""It has no room for a password, which all who can read the resource would see."""

_ONE_DRIVER = "set exactly one of redfish, ipmi and bareMetalHost"
_ONE_DRIVER_RULE = "[has(self.redfish), has(self.ipmi), has(self.bareMetalHost)].exists_one(x, x)"


class Redfish(Schema):
    """A BMC that speaks Redfish."""

    url: str = Field(pattern=_SYSTEM_URL, max_length=2000)
    """The URL of the system, such as https://bmc-1/redfish/v1/Systems/1. Only on loopback may it
    be http."""
    secret_name: str = Field(pattern=NAME_PATTERN, max_length=253)
    """A Secret in Coldaisle's namespace with `username`, `password` and, for a private authority,
    `ca.crt`."""


class Ipmi(Schema):
    """A BMC that speaks IPMI 2.0."""

    host: str = Field(pattern=HOST_PATTERN, max_length=253)
    """Its name or address."""
    port: int = Field(default=623, ge=1, le=65535)
    """Its UDP port."""
    secret_name: str = Field(pattern=NAME_PATTERN, max_length=253)
    """A Secret in Coldaisle's namespace with `username` and `password`."""


class BareMetalHost(Schema):
    """A host that Metal3 manages."""

    namespace: str = Field(pattern=NAME_PATTERN, max_length=63)
    """The BareMetalHost's namespace."""
    name: str = Field(pattern=NAME_PATTERN, max_length=253)
    """Its name."""


class NodePowerSpec(Schema):
    """One way to switch the node, and how long the node may take."""

    model_config = ConfigDict(
        hide_input_in_errors=True,
        json_schema_extra={
            "x-kubernetes-validations": [{"rule": _ONE_DRIVER_RULE, "message": _ONE_DRIVER}]
        },
    )

    redfish: Redfish | None = None
    ipmi: Ipmi | None = None
    bare_metal_host: BareMetalHost | None = None
    shutdown_timeout_seconds: int = Field(default=600, ge=1, le=86400)
    """A node that is not off by then has Failed. Its power is not cut."""
    boot_timeout_seconds: int = Field(default=900, ge=1, le=86400)
    """A node that is not Ready by then has Failed, and another starts in its place."""

    @model_validator(mode="after")
    def _has_one_driver(self) -> Self:
        if [self.redfish, self.ipmi, self.bare_metal_host].count(None) != 2:
            raise ValueError(_ONE_DRIVER)
        return self

    @property
    def secret_name(self) -> str | None:
        bmc = self.redfish or self.ipmi
        return bmc.secret_name if bmc else None


class NodePowerStatus(Schema):
    """The step that the node is at. Each is stored before it is taken, so a restart resumes it."""

    state: NodeState | None = None
    """Absent until an operator that may switch has seen the resource."""
    reason: str | None = None
    """Why it came to that state, as one CamelCase word."""
    message: str | None = None
    """The same, for people."""
    since: AwareDatetime | None = None
    """When it came to that state."""
    requested_at: AwareDatetime | None = None
    """When this step's command was last about to be sent to the BMC."""
    accepted: bool | None = None
    """The BMC has accepted that command."""
    switched_at: AwareDatetime | None = None
    """When the node last stopped, or came back."""
    kept_on: bool | None = None
    """A person started the node. It stays on until `kubectl coldaisle power release`."""
    stays_on_until: AwareDatetime | None = None
    """The node is not stopped before then."""
    owes_start: bool | None = None
    """Coldaisle may have asked for a shutdown, and has not undone it yet."""
    boot_seconds: int | None = None
    """How long the last start took, until the Node was Ready."""
    daemon_revisions: tuple[str, ...] = ()
    """The revisions of the DaemonSet pods that the node stopped with. A pod of another starts it,
    so that the rollout goes on."""
    observed_generation: int | None = None
    """The generation of the spec when the state last changed."""


class NodePower(Resource):
    """How to switch the Node with the same name. A node without one is never switched."""

    model_config = ConfigDict(hide_input_in_errors=True)

    plural = "nodepowers"
    short_name = "npow"
    columns = (
        Column("State", "string", ".status.state"),
        Column("Reason", "string", ".status.reason"),
        Column("Since", "date", ".status.since"),
        Column("Kept on", "boolean", ".status.keptOn", is_wide=True),
        Column("Message", "string", ".status.message", is_wide=True),
    )

    metadata: FinalizedMetadata
    spec: NodePowerSpec
    status: NodePowerStatus = NodePowerStatus()

    @property
    def state(self) -> NodeState:
        return self.status.state or NodeState.RUNNING
