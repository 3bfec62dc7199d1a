"""A real Prometheus that scrapes the sandbox's exporter."""

import json
import signal
from pathlib import Path

from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.processes import LOOPBACK, Process, ProcessGroup
from trimtab.sandbox.waiting import answers_ok, until


class PrometheusServer:
    def __init__(
        self, processes: ProcessGroup, binary: Path, exporter_port: int, scrape_interval: str
    ) -> None:
        self._processes = processes
        address = f"{LOOPBACK}:{processes.free_port()}"
        self.url = f"http://{address}"
        scrape = {
            "job_name": "sandbox",
            "static_configs": [{"targets": [f"{LOOPBACK}:{exporter_port}"]}],
            "honor_labels": True,
        }
        config_file = processes.directory / "prometheus.json"
        config_file.write_text(
            json.dumps({"global": {"scrape_interval": scrape_interval}, "scrape_configs": [scrape]})
        )
        options = {
            "config.file": config_file,
            "storage.tsdb.path": processes.directory / "prometheus",
            "web.listen-address": address,
        }
        self._command = [binary, *flags(options)]
        self.process = self._launch()

    async def wait_ready(self) -> None:
        await until("Prometheus", lambda: answers_ok(f"{self.url}/-/ready"), self.process)

    async def stop(self) -> None:
        await self.process.stop(signal.SIGKILL)

    async def restart(self) -> None:
        await self.stop()
        self.process = self._launch()
        await self.wait_ready()

    def _launch(self) -> Process:
        return self._processes.start("prometheus", self._command)
