"""The extender's Prometheus metrics."""

from collections.abc import Sequence

from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.process.health import HealthMetrics
from coldaisle_cluster.process.metrics import Registry, show, start_at_zero
from coldaisle_cluster.state.store import ClusterStore

_OUTCOMES = ("within_limits", "least_bad", "refused", "not_ready")
SHADOW_OUTCOMES = ("same_node", "other_node", "refused_node", "not_comparable", "skipped")


class Metrics:
    def __init__(self, store: ClusterStore) -> None:
        self._store = store
        self.registry = registry = Registry("extender")
        registry.zones = lambda: {state.zone for state in store.fleet().zones}
        registry.on_scrape(self._show_store)
        gauge, counter = registry.gauge, registry.counter

        self.health = HealthMetrics(registry, "extender_")
        self.errors = counter("extender_errors", "Steps that failed, and are repeated.", "loop")

        self.request_seconds = registry.histogram(
            "extender_request_duration_seconds",
            "Time to answer the scheduler.",
            "verb",
            buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
        )
        self.bad_requests = counter("extender_bad_requests", "Requests that could not be read.")
        self.decisions = counter(
            "extender_decisions", f"Filter calls, by outcome: {', '.join(_OUTCOMES)}.", "outcome"
        )
        start_at_zero(self.decisions, _OUTCOMES)
        self.explorations = counter(
            "extender_explorations",
            "Pods that were sent to a random node, at the zone's exploration rate.",
            "zone",
        )

        self._model = gauge("extender_model_info", "The version in use.", "zone", "version")
        self._load_failures = counter(
            "extender_model_load_failures", "Tries to load a published version that failed.", "zone"
        )

        self._ledger = gauge(
            "extender_ledger_entries", "Changes in load that readings do not show yet."
        )
        self._learned = gauge(
            "extender_learned_workloads",
            "Workloads that are placed by their measured use rather than by their requests.",
        )
        self._hottest = gauge(
            "extender_predicted_hottest_inlet_celsius",
            "The hottest inlet once load has settled.",
            "zone",
        )
        self._hot = gauge(
            "extender_hot_inlets",
            "Inlets that are predicted over their redline, or were lately.",
            "zone",
        )
        self._unread = gauge(
            "extender_nodes_without_reading", "Nodes and sensors without a fresh reading.", "zone"
        )

        self.shadow_pods = counter(
            "shadow_pods",
            f"In shadow mode, pods bound, by outcome: {', '.join(SHADOW_OUTCOMES)}. "
            "Every replica counts every pod.",
            "outcome",
        )
        self.shadow_watts = counter(
            "shadow_predicted_watts",
            "In shadow mode, the server and cooling power that compared pods add, on the actual "
            "or the chosen node.",
            "placement",
        )

    def follow_models(self, loader: ModelLoader | None, zones_from_folder: Sequence[str]) -> None:
        def update() -> None:
            versions = dict.fromkeys(zones_from_folder, "folder")
            if loader:
                versions |= {zone: each.version for zone, each in loader.loaded.items()}
                show(self._load_failures, dict.fromkeys(loader.loaded, 0) | loader.failures)
            show(self._model, dict.fromkeys(versions.items(), 1))

        self.registry.on_scrape(update)

    def _show_store(self) -> None:
        occupancy, zones = self._store.occupancy, self._store.fleet().zones
        self._ledger.set(sum(len(load.ledger()) for load in occupancy.nodes.values()))
        self._learned.set(len(occupancy.uses))
        known = [state for state in zones if state.guarded.any()]
        show(self._hottest, {s.zone: s.inlet_celsius[s.guarded].max() for s in known})
        hot = {s.zone: (s.hot | s.held).sum() for s in zones if (s.guarded | s.held).any()}
        show(self._hot, hot)
        show(self._unread, {s.zone: (~s.fresh).sum() for s in zones})
