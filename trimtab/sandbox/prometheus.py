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
        targets = [{"targets": [f"{LOOPBACK}:{target}" for target in target_ports]}]
        self._more_targets = processes.directory / f"{self._name}.targets.json"
        self.also_scrape([])
        discovery = {"static_configs": targets, "file_sd_configs": [{"files": [str(self._more_targets)]}]}
        self._config = {
            "global": {"scrape_interval": scrape_interval, "evaluation_interval": scrape_interval},
            "scrape_configs": [{"job_name": "sandbox", "honor_labels": True, **discovery}],
            **(more_config or {}),
        }
        self._config_file = processes.directory / f"{self._name}.json"
        self._config_file.write_text(json.dumps(self._config))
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

    def set_scraping(self, scraping: bool) -> None:
        """Without it, Prometheus goes on answering from its last samples, and marks none of them stale."""
        self._config_file.write_text(json.dumps(self._config | ({} if scraping else {"scrape_configs": []})))
        self.process.handle.send_signal(signal.SIGHUP)

    async def stop(self) -> None:
        await self.process.stop(signal.SIGKILL)

    async def restart(self) -> None:
        await self.stop()
        self.process = self._launch()
        await self.wait_ready()

    def _launch(self) -> Process:
        return self._processes.start(self._name, self._command)
