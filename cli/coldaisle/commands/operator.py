"""`coldaisle operator`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from coldaisle.arguments import source_options
from coldaisle.arguments.options import Namespace, RenewSeconds
from coldaisle.console import log_to_stderr
from coldaisle_cluster.api.timing import Timing
from coldaisle_operator.advice.settings import AdviceSettings
from coldaisle_operator.cooling_units.settings import UnitSettings
from coldaisle_operator.extenders.settings import ExtenderSettings
from coldaisle_operator.node_power.settings import NodePowerSettings
from coldaisle_operator.rebalancing.settings import RebalancingSettings
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.training.settings import TrainingSettings
from coldaisle_operator.usage.settings import UsageSettings

_DEFAULTS = Settings()


def operator(
    namespace: Namespace = None,
    prometheus_url: Annotated[
        str | None,
        Option(metavar="URL", help="Without it, something else must write NodeTelemetry."),
    ] = None,
    credentials: source_options.Credentials = None,
    header: source_options.Headers = None,
    query: source_options.Queries = None,
    node_label: source_options.NodeLabel = None,
    inlet_sensor: source_options.InletSensors = None,
    power_sensor: source_options.PowerSensors = None,
    collect_interval_seconds: Annotated[
        float, Option(help="How often to read Prometheus and update the zones' status.")
    ] = _DEFAULTS.telemetry.collect_interval_seconds,
    usage_interval_seconds: Annotated[
        float, Option(help="How often to sample what pods use.")
    ] = _DEFAULTS.usage.usage_interval_seconds,
    pod_cpu_query: Annotated[
        str,
        Option(
            metavar="PROMQL",
            help="Busy cores by namespace and pod. Empty turns it off.",
            show_default="cAdvisor's",
        ),
    ] = _DEFAULTS.usage.pod_cpu_query,
    pod_gpu_query: Annotated[
        str,
        Option(
            metavar="PROMQL",
            help="The busy share of each pod's GPUs. Empty turns it off.",
            show_default="dcgm-exporter's",
        ),
    ] = _DEFAULTS.usage.pod_gpu_query,
    max_writes_per_second: Annotated[
        float, Option(help="The cap on the collector's requests to the API server.")
    ] = _DEFAULTS.telemetry.max_writes_per_second,
    train_interval_seconds: Annotated[
        float, Option(help="How often to train each zone.")
    ] = _DEFAULTS.training.train_interval_seconds,
    train_retry_seconds: Annotated[
        float, Option(help="How soon to repeat a run that failed or had too little data.")
    ] = _DEFAULTS.training.train_retry_seconds,
    train_timeout_seconds: Annotated[
        float, Option(help="How long one zone's training may take.")
    ] = _DEFAULTS.training.train_timeout_seconds,
    drift_interval_seconds: Annotated[
        float, Option(help="How often to compare each zone's model with its latest readings.")
    ] = _DEFAULTS.training.drift_interval_seconds,
    topology_settle_seconds: Annotated[
        float, Option(help="How long a changed topology must stand still before training.")
    ] = _DEFAULTS.training.topology_settle_seconds,
    bmc_timeout_seconds: Annotated[
        float, Option(help="How long a BMC may take to answer.")
    ] = _DEFAULTS.node_power.bmc_timeout_seconds,
    history_hours: Annotated[
        float, Option(help="How much history to keep and train on.")
    ] = _DEFAULTS.telemetry.history_hours,
    history_step_seconds: Annotated[
        float, Option(help="The spacing of the history that is read from Prometheus.")
    ] = _DEFAULTS.telemetry.history_step_seconds,
    history_dir: Annotated[
        Path, Option(metavar="DIR", help="Where to keep watched readings across restarts.")
    ] = _DEFAULTS.telemetry.history_dir,
    webhook_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="Send set points and alerts: DIR has url, token and ca.crt."),
    ] = None,
    unit_interval_seconds: Annotated[
        float, Option(help="How often to read each CoolingUnit.")
    ] = _DEFAULTS.units.unit_interval_seconds,
    unit_control: Annotated[
        bool, Option(help="Write to the CoolingUnits that are in Control.")
    ] = _DEFAULTS.units.unit_control,
    health_address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here.")
    ] = None,
    scheduler_name: Annotated[
        str, Option(help="Report its pods that no extender placed. Empty turns that off.")
    ] = _DEFAULTS.extenders.scheduler_name,
    chart_zones: Annotated[
        str | None,
        Option(metavar="A,B", help="Of the zones that the chart has made, only these may act."),
    ] = None,
    renew_seconds: RenewSeconds = _DEFAULTS.timing.renew_seconds,
) -> None:
    """Collect readings, train models, advise, rebalance and switch nodes."""
    from coldaisle_cluster.api.client import current_namespace

    settings = Settings(
        namespace=namespace or current_namespace(),
        health_address=health_address,
        telemetry=TelemetrySettings(
            source=source_options.source_of(
                prometheus_url, credentials, header, query, node_label, inlet_sensor, power_sensor
            ),
            collect_interval_seconds=collect_interval_seconds,
            max_writes_per_second=max_writes_per_second,
            history_hours=history_hours,
            history_step_seconds=history_step_seconds,
            history_dir=history_dir,
        ),
        usage=UsageSettings(
            usage_interval_seconds=usage_interval_seconds,
            pod_cpu_query=pod_cpu_query,
            pod_gpu_query=pod_gpu_query,
        ),
        training=TrainingSettings(
            train_interval_seconds=train_interval_seconds,
            train_retry_seconds=train_retry_seconds,
            train_timeout_seconds=train_timeout_seconds,
            drift_interval_seconds=drift_interval_seconds,
            topology_settle_seconds=topology_settle_seconds,
        ),
        advice=AdviceSettings(webhook_dir=webhook_dir),
        units=UnitSettings(unit_interval_seconds=unit_interval_seconds, unit_control=unit_control),
        rebalancing=RebalancingSettings(
            chart_zones=None if chart_zones is None else frozenset(chart_zones.split(","))
        ),
        node_power=NodePowerSettings(bmc_timeout_seconds=bmc_timeout_seconds),
        extenders=ExtenderSettings(scheduler_name=scheduler_name),
        timing=Timing(renew_seconds),
    )

    import asyncio

    from coldaisle_operator.service import serve

    log_to_stderr()
    asyncio.run(serve(settings))
