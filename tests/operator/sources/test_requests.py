"""Pods' requests, from kube-state-metrics in a real Prometheus and VictoriaMetrics."""

import io
from datetime import UTC, datetime

import polars as pl
import pytest
from typer.testing import CliRunner

from coldaisle.main import app
from coldaisle_operator.sources.queries.feeds import build_feeds
from coldaisle_operator.sources.queries.source import Source
from tests.operator.sources.support import prometheus_with, sample, victoria_metrics_with

GIB = 2**30
PODS = (
    ("web", "a", "Running", {"app": (2, 8), "proxy": (1, 0.5)}),
    ("starting", "a", "Pending", {"app": (1, 7.5)}),
    ("done", "a", "Succeeded", {"app": (8, 32)}),
    ("unbound", "", "Pending", {"app": (8, 32)}),
)


def scrape(at, replica, renamed):
    """`renamed` is what Prometheus puts before the labels that its target has too."""
    own = {"instance": f"10.0.0.{replica}:8080"}
    own |= {"namespace": "monitoring", "pod": f"ksm-{replica}"} if renamed else {}
    for node in "ab":
        for resource, amount in (("cpu", 16), ("memory", 32 * GIB)):
            labels = {"node": node, "resource": resource} | own
            yield sample("kube_node_status_allocatable", amount, at, **labels)
    for pod, node, phase, containers in PODS:
        labels = own | {f"{renamed}namespace": "shop", f"{renamed}pod": pod}
        for each in ("Pending", "Running", "Succeeded", "Failed"):
            yield sample("kube_pod_status_phase", int(each == phase), at, phase=each, **labels)
        for container, (cores, gibibytes) in containers.items():
            for resource, amount in (("cpu", cores), ("memory", gibibytes * GIB)):
                more = {"node": node, "container": container, "resource": resource}
                yield sample("kube_pod_container_resource_requests", amount, at, **labels, **more)


@pytest.mark.parametrize("is_prometheus", [True, False])
def test_each_unfinished_pod_counts_once_and_uncollected_pods_are_unknown(programs, is_prometheus):
    end = datetime.now(UTC).timestamp() // 1200 * 1200 - 3600
    lines = [line for replica in (1, 2) for line in scrape(end - 2400, replica, "")]
    lines += scrape(end - 1200, 3, "exported_")
    lines += [line for line in scrape(end, 3, "") if "allocatable" in line]
    for at in (end - 2400, end - 1200, end):
        lines += [sample("ipmi_dcmi_power_consumption_watts", 200, at, node=n) for n in "ab"]
    since, until = (f"{datetime.fromtimestamp(at, UTC)}" for at in (end - 2460, end))
    pages = ["".join(lines)]
    with prometheus_with(programs, pages) if is_prometheus else victoria_metrics_with(pages) as url:
        options = ["--prometheus", url, "--since", since, "--until", until, "--step-seconds=300"]
        printed = CliRunner().invoke(app, ["export", *options], catch_exceptions=False).stdout

    rows = (
        pl.read_csv(io.StringIO(printed))
        .filter(pl.col("time") % 1200 == 0)
        .select("node", "cpu_requested", "memory_requested")
    )
    known = [("a", 0.25, 0.5), ("b", 0, 0)]
    assert rows.rows() == [*known, *known, ("a", None, None), ("b", None, None)]


@pytest.mark.parametrize("queries", [{}, {"cpu_requested": "mine"}])
def test_the_operator_asks_for_no_requests(queries):
    feeds = build_feeds(Source("http://127.0.0.1", queries=queries))
    assert not [feed for feed in feeds if feed.field.endswith("requested")]
