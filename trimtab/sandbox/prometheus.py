"""A real Prometheus that scrapes the sandbox's exporter."""

import json
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.processes import LOOPBACK, Process, ProcessGroup
from trimtab.sandbox.waiting import answers_ok, until


class PrometheusServer:
    def __init__(
        self,
        processes: ProcessGroup,
        binary: Path,
        target_ports: Sequence[int],
        scrape_interval: str,
        more_config: Mapping[str, object] | None = None,
        more_flags: Mapping[str, object] | None = None,
    ) -> None:
        self.target_ports = target_ports
        self._processes = processes
        port = processes.free_port()
        self._name = f"prometheus-{port}"
        self.url = f"http://{LOOPBACK}:{port}"
        self._more_targets = processes.directory / f"{self._name}.targets.json"
        self.also_scrape([])
        self._scrape_interval = scrape_interval
        self._more_config = more_config or {}
        self._config_file = processes.directory / f"{self._name}.json"
        self._configure(target_ports)
        self.storage = processes.directory / self._name
        options = {
            "config.file": self._config_file,
            "storage.tsdb.path": self.storage,
            "web.listen-address": f"{LOOPBACK}:{port}",
            **(more_flags or {}),
        }
        self._command = [binary, *flags(options)]
        self.process = self._launch()

    async def wait_ready(self) -> None:
        await until("Prometheus", lambda: answers_ok(f"{self.url}/-/ready"), self.process)

    def also_scrape(self, urls: Sequence[str], /, **labels: str) -> None:
        """Replace the extra targets. Prometheus follows within 5 seconds."""
        group = {"targets": [urlsplit(url).netloc for url in urls], "labels": labels}
        draft = self._more_targets.with_suffix(".draft")
        draft.write_text(json.dumps([group]))
        draft.replace(self._more_targets)

    def scrape_only(self, ports: Sequence[int] | None) -> None:
        """Prometheus follows within 5 seconds, and marks the series of a dropped target stale. With None it
        stops scraping at once, marks nothing, and goes on answering from its last samples."""
        self._configure(ports)
        self.process.handle.send_signal(signal.SIGHUP)

    async def stop(self) -> None:
        await self.process.stop(signal.SIGKILL)

    async def restart(self) -> None:
        await self.stop()
        self.process = self._launch()
        await self.wait_ready()

    def _configure(self, ports: Sequence[int] | None) -> None:
        job = {
            "job_name": "sandbox",
            "honor_labels": True,
            "static_configs": [{"targets": [f"{LOOPBACK}:{port}" for port in ports or ()]}],
            "file_sd_configs": [{"files": [str(self._more_targets)]}],
        }
        config = {
            "global": dict.fromkeys(("scrape_interval", "evaluation_interval"), self._scrape_interval),
            "scrape_configs": [] if ports is None else [job],
            **self._more_config,
        }
        self._config_file.write_text(json.dumps(config))

    def _launch(self) -> Process:
        return self._processes.start(self._name, self._command)
