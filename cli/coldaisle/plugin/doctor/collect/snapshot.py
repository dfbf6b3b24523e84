"""All that the checks go by. Each part is either known, or says why it is not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from coldaisle.plugin.doctor.collect.bmcs import Answer
from coldaisle.plugin.doctor.collect.release import CONTROL_PLANE_SELECTOR, Release
from coldaisle.plugin.doctor.collect.rights import Right
from coldaisle.plugin.doctor.collect.units import ReadUnit
from coldaisle.plugin.doctor.collect.workloads import PendingPod, Workload
from coldaisle.plugin.doctor.shell import Quoted, Shell, json_word
from coldaisle.plugin.doctor.unread import UnreadError, known, known_or
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import Annotated
from coldaisle_cluster.objects.nodes import NodeInfo, is_control_plane
from coldaisle_cluster.objects.telemetry import TelemetryInfo
from coldaisle_cluster.process.heartbeat import Role, Roll
from coldaisle_cluster.resources import CoolingZone, NodePower, NodeTelemetry, ThermalModel
from coldaisle_cluster.resources.source_report import SourceReport
from coldaisle_cluster.state.store import ClusterStore


class Installation(NamedTuple):
    """The Helm release, and the state of what it installed."""

    releases: Sequence[Release] | UnreadError
    """In the whole cluster, or else where the user may look."""
    release: Release | UnreadError
    """The one that is examined. The rest is about it."""
    pods: Sequence[Json] | UnreadError
    leases: Sequence[Json] | UnreadError
    roll: Roll | UnreadError
    denied: Sequence[Right] | UnreadError
    source_report: SourceReport | UnreadError | None
    scheduler_configuration: str | UnreadError | None
    """None if its ConfigMap is gone."""
    control_plane_schedulers: Sequence[Json] | UnreadError
    """Their pods, if the extender is attached to them."""

    @classmethod
    def unread(cls, releases: Sequence[Release] | UnreadError, why: UnreadError) -> "Installation":
        return cls(releases, why, why, why, why, why, why, why, why)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: float
    """On the API server's clock."""
    shell: Shell
    version: str
    chart: Path
    """These two are the plugin's own."""
    server_version: str
    installation: Installation

    unserved: Sequence[str]
    """The plurals of Coldaisle's resources that the API server does not know."""
    definitions: Mapping[str, Json] | UnreadError
    """The CRDs of the others, by plural."""
    malformed: Mapping[str, str]
    """What is wrong with each object that is left out below, by resource/name."""
    store: ClusterStore
    """Its nodes, readings and zones. Those of a kind in `unread` are missing."""
    unread: Mapping[str, UnreadError]
    """By plural."""
    models: Mapping[str, ThermalModel] | UnreadError
    load_problems: Mapping[str, str] | UnreadError
    """By zone, why the version in use cannot be loaded."""
    units: Sequence[ReadUnit] | UnreadError = ()
    powers: Mapping[str, NodePower] | UnreadError = field(default_factory=dict)
    bmcs: Mapping[str, Answer] = field(default_factory=dict)
    """By node, for each NodePower that has one."""

    has_opted_in_pod: bool | UnreadError
    pending_pods: Sequence[PendingPod] | UnreadError
    workloads: Sequence[Sequence[Workload] | UnreadError]
    """A part for each collection that was searched."""
    namespace_labels: Mapping[str, str] | UnreadError
    """The value of the opt-in label, by each namespace that has it."""
    has_policy: bool | UnreadError
    """The chart's admission policy, which acts on that label, is bound."""
    has_kyverno_rule: bool | UnreadError

    @property
    def nodes(self) -> Mapping[str, NodeInfo] | UnreadError:
        return self.unread.get("nodes", self.store.nodes)

    @property
    def telemetry(self) -> Mapping[str, TelemetryInfo] | UnreadError:
        return self.unread.get(NodeTelemetry.plural, self.store.telemetry)

    @property
    def zones(self) -> Mapping[str, CoolingZone] | UnreadError:
        return self.unread.get(CoolingZone.plural, self.store.zones)

    @cached_property
    def members(self) -> Mapping[str, Annotated]:
        """By name, the nodes that stand in a hall, and the sensors on other equipment."""
        virtual = {name for name, node in known(self.nodes).items() if _seems_virtual(node)}
        return {
            name: each for name, each in sorted(self.store.members.items()) if name not in virtual
        }

    @cached_property
    def members_up(self) -> list[str]:
        """The members that should have a reading. A node that is down may be off on purpose."""
        return sorted(self.members.keys() - self.store.down_nodes())

    @cached_property
    def zone_names(self) -> tuple[str, ...]:
        return tuple(sorted({each.location.zone for each in self.members.values()}))

    @cached_property
    def known_workloads(self) -> list[Workload]:
        """Those in the collections that could be read."""
        return sorted({each for part in self.workloads for each in known_or(part, ())})

    def kind_of(self, member: str) -> str:
        """Its kind of object, as kubectl names it."""
        return "node" if member in self.store.nodes else "nodetelemetry"

    def annotate(self, member: str, change: str) -> list[str]:
        return self.shell.annotate(self.kind_of(member), [member], change)

    @property
    def found_release(self) -> Release | None:
        """The release or None, for a check that can do without it."""
        release = self.installation.release
        return release if isinstance(release, Release) else None

    @property
    def is_shadow(self) -> bool:
        return bool(self.found_release and self.found_release.is_shadow)

    @property
    def is_attached(self) -> bool:
        return bool(self.found_release and self.found_release.is_attached)

    @property
    def has_running_program(self) -> bool:
        roll = self.installation.roll
        if isinstance(roll, UnreadError):
            return False
        return roll.verdict is not None or roll.count(Role.DOWN) < len(roll.extenders)

    @property
    def reads_prometheus(self) -> bool | None:
        """Whether the operator is set to read Prometheus. None if there is no telling."""
        release = self.found_release
        if release and release.container("operator"):
            return bool(release.flags("operator", "--prometheus-url"))
        return None

    def require_operator(self) -> None:
        """End a check that would otherwise pass on what the operator wrote long ago."""
        if known(self.installation.roll).verdict is None:
            raise UnreadError("the operator is down, so what it last reported may be old")

    def operator_flags(self, flag: str) -> list[str]:
        return self.found_release.flags("operator", flag) if self.found_release else []

    def logs(self, container: str) -> list[str]:
        if container == "kube-scheduler" and self.is_attached:
            return [self.shell.kubectl("logs", "-n", "kube-system", "-l", CONTROL_PLANE_SELECTOR)]
        release = self.found_release
        if not (release and (deployment := release.deployment_of(container))):
            return []
        name = f"deployment/{deployment['metadata']['name']}"
        return [self.shell.kubectl("logs", name, "-n", release.namespace, "-c", container)]

    def change_zone(self, name: str, spec: Json) -> list[str]:
        """Patch a CoolingZone and, if it is the chart's, the values that would undo the patch."""
        patch = self.shell.patch("coolingzone", name, change={"spec": spec})
        listed = self.found_release.zones if self.found_release else ()
        return [patch, *(self.set_zones({name: spec}) if name in listed else ())]

    def set_zones(self, specs: Mapping[str, Json]) -> list[str]:
        """Merge these into the chart's value `zones`."""
        return self.upgrade(json_word(specs, "zones="), as_json=True)

    def upgrade(self, *settings: str, as_json: bool = False) -> list[str]:
        """Apply the chart again, with these values changed. That also undoes edits by hand."""
        release = self.found_release
        if not (release and release.is_plain_helm_release and release.version == self.version):
            # With our own chart the command would do more than it is meant to.
            changes = ", ".join(settings).replace('"${', "").replace(':?}"', "")
            return [f"# Apply the chart again, as you installed it{changes and ', with '}{changes}"]
        words = [
            "upgrade",
            release.name,
            str(self.chart),
            "-n",
            release.namespace,
            # With --reuse-values, a null removes nothing.
            "--reset-then-reuse-values" if as_json else "--reuse-values",
        ]
        words += ["--force-conflicts"] if release.is_applied_server_side else []
        for setting in settings:
            plain = "--set-literal" if isinstance(setting, Quoted) else "--set"
            words += ["--set-json" if as_json else plain, setting]
        return [self.shell.helm(*words)]


def _seems_virtual(node: NodeInfo) -> bool:
    """Whether it is a control-plane node with no rack, as virtual machines often are."""
    taints = [(each.key, each.value) for each in node.taints]
    # k3s and RKE2 advise this taint for their servers.
    is_reserved = is_control_plane(taints) or "CriticalAddonsOnly" in dict(taints)
    return is_reserved and node.annotated.location.rack is None
