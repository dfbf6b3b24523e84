"""ThermalModel: a zone's trained versions."""

from pydantic import AwareDatetime

from coldaisle_cluster.resources.base import Column, Condition, Resource, condition_status
from coldaisle_models.bundle.energy import PlantSummary, ServerSummary
from coldaisle_models.bundle.manifest import Contest
from coldaisle_models.hall.history import StaleSpan
from coldaisle_models.support.schema import Schema


class ModelVersion(Schema):
    """One training run's result, and where its bundle is."""

    version: str
    """The start of the digest."""
    sha256: str
    """The digest of the bundle's archive."""
    namespace: str
    """The namespace of the ConfigMaps."""
    config_maps: tuple[str, ...]
    """The immutable ConfigMaps that hold the archive, in order."""
    trained_at: AwareDatetime
    """When it was trained."""
    topology_fingerprint: str
    """Changes when a node of the zone comes, goes or moves."""
    power: Contest | None = None
    """The candidates for power from utilisation."""
    inlet: Contest | None = None
    """The candidates for inlet temperature."""
    policy: Contest | None = None
    """Greedy placement and the Q network, where that was trained."""
    servers: tuple[ServerSummary, ...] = ()
    """How each hardware type's power follows its inlet."""
    plant: PlantSummary | None = None
    """What the cooling's meter has shown."""
    stale: tuple[StaleSpan, ...] = ()
    """Readings from before a change in the hall, which training leaves out."""
    outdated: bool = False
    """It was replaced because the hall changed, and is used again if the hall changes back."""


class ThermalModelSpec(Schema):
    """Which version to use, and how to train the next."""

    pinned_version: str | None = None
    """Use this version, from those in the status, and keep it whatever training finds."""
    inlet_method: str | None = None
    """Train the inlet model with this method instead of the best in a contest."""
    power_method: str | None = None
    """Train the power model with this method instead of the best in a contest."""
    policy_method: str | None = None
    """Place pods by `greedy`, the default, or by `q-network`, which is then trained."""


class TrainingInputs(Schema):
    """What a run was asked to do. A change to any of it calls for another run."""

    topology_fingerprint: str
    """The zone's topology at the time."""
    inlet_method: str | None = None
    """From the spec."""
    power_method: str | None = None
    """From the spec."""
    policy_method: str | None = None
    """From the spec."""


class ThermalModelStatus(Schema):
    """What training has published."""

    current: ModelVersion | None = None
    """The best version so far."""
    earlier: tuple[ModelVersion, ...] = ()
    """Versions kept for rolling back and for reuse, newest first."""
    last_attempt_at: AwareDatetime | None = None
    """When training last started, whatever came of it."""
    last_attempt_inputs: TrainingInputs | None = None
    """What that run was asked to do."""
    conditions: tuple[Condition, ...] = ()
    """Whether there is a model, whether it still fits, and what came of the last run."""


class ThermalModel(Resource):
    """The trained models of the zone with the same name. The operator creates it."""

    plural = "thermalmodels"
    short_name = "tmodel"
    columns = (
        Column("Ready", "string", condition_status("Ready")),
        Column("Version", "string", ".status.current.version"),
        Column("Pinned", "string", ".spec.pinnedVersion"),
        Column("Drifted", "string", condition_status("Drifted")),
        Column("Outcome", "string", '.status.conditions[?(@.type=="Trained")].reason'),
        Column("Inlet", "string", ".status.current.inlet.method", is_wide=True),
        Column("Power", "string", ".status.current.power.method", is_wide=True),
        Column("Policy", "string", ".status.current.policy.method", is_wide=True),
        Column("Trained", "date", ".status.current.trainedAt"),
    )

    spec: ThermalModelSpec = ThermalModelSpec()
    status: ThermalModelStatus = ThermalModelStatus()

    @property
    def versions(self) -> tuple[ModelVersion, ...]:
        current = self.status.current
        return (current, *self.status.earlier) if current else self.status.earlier

    @property
    def in_use(self) -> ModelVersion | None:
        """The pinned version if it exists, else the current one."""
        pinned = (kept for kept in self.versions if kept.version == self.spec.pinned_version)
        return next(pinned, self.status.current)
