"""A real Prometheus, and the exporter that it scrapes."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.process.health import Address, serving
from coldaisle_lab.cluster.processes.workspace import LOOPBACK, Workspace
from coldaisle_lab.errors import LabError

_SCRAPE_SECONDS = 2
_PAGE_METRIC = "lab_exporter_page"


class PrometheusServer:
    def __init__(
        self, programs: Path, workspace: Workspace, other_targets: Sequence[str] = ()
    ) -> None:
        self._other_targets = other_targets
        self._programs = programs
        self._workspace = workspace
        self._address = f"{LOOPBACK}:{workspace.free_port()}"
        self._exporter_port = workspace.free_port()
        self.url = f"http://{self._address}"
        self._metrics: Callable[[], str] = str
        self._page = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        exporter = Address(LOOPBACK, self._exporter_port)
        async with serving(exporter, [web.get("/metrics", self._answer_scrape)]):
            self._start()
            await self._workspace.wait_until_ok(f"{self.url}/-/ready")
            yield

    async def export(self, metrics: Callable[[], str]) -> None:
        """Answer every scrape with that text from now on. Returns once one scrape is stored."""
        self._metrics = metrics
        self._page += 1
        await self._workspace.wait_for(
            lambda: self.query(f"{_PAGE_METRIC} == {self._page}"), "a scrape"
        )

    async def backfill(self, pages: Iterable[str]) -> None:
        """Store lines that carry timestamps, up to two weeks old. Each series goes oldest first."""
        for page in pages:
            await self.export(page.__str__)
        self._metrics = str

    async def monitor(self, health_urls: Sequence[str], rules: Json) -> None:
        """Also scrape these, as the chart's ServiceMonitor would, and evaluate that rule file."""
        targets = [{"targets": [url.removeprefix("http://") for url in health_urls]}]
        job = {"job_name": "coldaisle", "honor_labels": True, "static_configs": targets}
        rule_file = self._workspace.write("rules.yaml", yaml.safe_dump(rules))
        self._configure([job | {"scrape_interval": "1s"}], [str(rule_file)])
        async with aiohttp.request("POST", f"{self.url}/-/reload") as reply:
            if not reply.ok:
                raise LabError(f"Prometheus refuses the rules: {await reply.text()}")

    async def query(self, promql: str) -> list[Json]:
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            session.get(f"{self.url}/api/v1/query", params={"query": promql}) as reply,
        ):
            return (await reply.json())["data"]["result"]

    def _configure(self, jobs: Sequence[Json] = (), rule_files: Sequence[str] = ()) -> Path:
        targets = [{"targets": [f"{LOOPBACK}:{self._exporter_port}", *self._other_targets]}]
        # The one exporter stands for many, and gives their `instance` itself.
        scrape = {"job_name": "lab", "honor_labels": True, "static_configs": targets}
        config = {
            "global": {"scrape_interval": f"{_SCRAPE_SECONDS}s", "evaluation_interval": "1s"},
            "scrape_configs": [scrape, *jobs],
            "rule_files": list(rule_files),
        }
        return self._workspace.write("prometheus.yaml", yaml.safe_dump(config))

    def _start(self) -> None:
        self.process = self._workspace.start(
            "prometheus",
            [
                self._programs / "prometheus",
                f"--config.file={self._configure()}",
                "--web.enable-lifecycle",
                f"--web.listen-address={self._address}",
                "--storage.tsdb.path=prometheus",
                # Prometheus takes samples as old as half a block.
                "--storage.tsdb.min-block-duration=30d",
                "--storage.tsdb.max-block-duration=30d",
                "--storage.tsdb.retention.time=60d",
            ],
        )

    async def _answer_scrape(self, _: web.Request) -> web.Response:
        return web.Response(text=f"{_PAGE_METRIC} {self._page}\n{self._metrics()}\n")
