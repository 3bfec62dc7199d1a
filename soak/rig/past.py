"""History for Prometheus, from before the run. Sizers need a day of it."""

import asyncio
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping

from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.processes import LOOPBACK

History = Mapping[str, Callable[[float], float]]
"""From `name{labels}` to its value at a Unix time."""

_SECONDS = int(1.2 * 86_400)
_INTERVAL = 120


class Past:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._blocks = sandbox.processes.directory / "past"
        self._blocks.mkdir()

    async def write(self, history: History) -> None:
        """Each series goes to the target that would export it, and each target gets an `up`."""
        sandbox, now = self._sandbox, int(time.time())
        targets = [f'job="sandbox",instance="{LOOPBACK}:{port}"' for port in sandbox.prometheus.target_ports]
        series: dict[str, Callable[[float], float]] = {f"up{{{target}}}": lambda _: 1 for target in targets}
        for key, value_at in history.items():
            name, _, labels = key.removesuffix("}").partition("{")
            target = targets[sandbox.exporter.target_of(key)]
            series[f"{name}{{{','.join(filter(None, (labels, target)))}}}"] = value_at
        samples = self._blocks.with_suffix(".txt")
        with samples.open("w") as file:
            for key, value_at in series.items():
                file.writelines(
                    f"{key} {value_at(at)} {at}\n" for at in range(now - _SECONDS, now + 1, _INTERVAL)
                )
            file.write("# EOF\n")
        promtool = shutil.which("promtool") or sandbox.binaries["prometheus"].with_name("promtool")
        # promtool reads the whole file again for each block, and a block is two hours unless it is told.
        command = [promtool, "tsdb", "create-blocks-from", "--max-block-duration=10000h", "openmetrics"]
        await asyncio.to_thread(
            subprocess.run, [*command, samples, self._blocks], check=True, stdout=subprocess.DEVNULL
        )
        await sandbox.prometheus.stop()
        self.restore()
        await sandbox.prometheus.restart()

    def restore(self) -> None:
        """Leaves a stopped Prometheus with the past, and with nothing that it has scraped."""
        storage = self._sandbox.prometheus.storage
        shutil.rmtree(storage)
        shutil.copytree(self._blocks, storage)
