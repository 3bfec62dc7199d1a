"""The sandbox's processes, ports and scratch directory. None outlives it."""

import asyncio
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from trimtab_core.errors import TrimtabError

LOOPBACK = "127.0.0.1"
_PORTS = range(20000, 32000)  # below the range that Linux gives to outgoing connections


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # it has ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


@dataclass(frozen=True, slots=True)
class Process:
    name: str
    log_file: Path
    handle: subprocess.Popen[bytes]

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def require_running(self) -> None:
        if self.handle.poll() is not None:
            tail = "\n".join(self.log.splitlines()[-10:])
            raise TrimtabError(f"{self.name} exited with {self.handle.returncode}. Its log ends:\n{tail}")

    def signal_tree(self, sent: signal.Signals) -> None:
        """To the process and its descendants, as to a container. Their process group is the whole sandbox."""
        if self.handle.poll() is not None:
            return
        self.handle.send_signal(signal.SIGSTOP)  # so that it neither starts a child nor loses one meanwhile
        for pid in [*descendants(self.handle.pid), self.handle.pid]:
            with suppress(ProcessLookupError):
                os.kill(pid, sent)
        if sent != signal.SIGSTOP:
            self.handle.send_signal(signal.SIGCONT)

    async def stop(self, stop_signal: signal.Signals = signal.SIGTERM) -> int:
        self.handle.send_signal(stop_signal)
        return await asyncio.to_thread(self.handle.wait, 30)


@dataclass(slots=True)
class ProcessGroup:
    directory: Path
    _group: int
    _started: list[Process] = field(default_factory=list)
    _ports: set[int] = field(default_factory=set)

    def start(
        self, name: str, command: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> Process:
        log_file = self.directory / f"{name}.log"
        # Everything here is on loopback, where a proxy could only get in the way.
        inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        with log_file.open("ab") as log:
            handle = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env={**inherited, **(environment or {})},
                process_group=self._group,
            )
        self._started.append(Process(name, log_file, handle))
        return self._started[-1]

    def free_port(self) -> int:
        while True:
            port = random.SystemRandom().choice(_PORTS)
            with socket.socket() as probe, suppress(OSError):
                probe.bind((LOOPBACK, port))
                if port not in self._ports:
                    self._ports.add(port)
                    return port

    def kill(self) -> None:
        os.killpg(self._group, signal.SIGKILL)
        for process in self._started:
            process.handle.wait()


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    directory = Path(tempfile.mkdtemp(prefix="trimtab-sandbox-"))
    command = [sys.executable, "-I", str(Path(__file__).with_name("reaper.py")), str(directory)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0
    ) as reaper:
        group = ProcessGroup(directory, reaper.pid)
        try:
            yield group
        finally:
            group.kill()
            shutil.rmtree(directory, ignore_errors=True)
