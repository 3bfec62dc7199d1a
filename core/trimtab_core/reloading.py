"""Following files that change under a running process, as mounted ConfigMaps and Secrets do."""

from collections.abc import Callable, Sequence
from pathlib import Path

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError

log = structlog.get_logger()

_POLL_SECONDS = 1.0


def fingerprint(paths: Sequence[Path]) -> object:
    """Follows links, so it changes when the kubelet swaps a volume's contents."""
    try:
        return [
            (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, paths)
        ]
    except OSError:
        return None


class Reloader:
    def __init__(self, clock: Clock, registry: CollectorRegistry) -> None:
        self._clock = clock
        self._succeeded = Gauge(
            "trimtab_config_last_reload_successful",
            "0 while a changed file is being refused, and the last good one is in use.",
            ["config"],
            registry=registry,
        )
        self._reloads = Counter(
            "trimtab_config_reloads_total",
            "Reloads of changed files.",
            ["config", "result"],
            registry=registry,
        )

    async def follow(
        self, name: str, paths: Sequence[Path], loaded: object, reload: Callable[[], None]
    ) -> None:
        """`loaded` is the fingerprint from before the first reading. A `reload` that raises must change
        nothing."""
        self._succeeded.labels(name).set(1)
        seen = loaded
        while True:
            await self._clock.sleep(_POLL_SECONDS)
            before, seen = seen, fingerprint(paths)
            # Half a file can be valid, so wait until it has stopped changing.
            if seen == loaded or seen != before:
                continue
            loaded = seen
            try:
                reload()
            except TrimtabError as error:
                log.error("reload failed; keeping the last good one", config=name, error=str(error))
                self._record(name, succeeded=False)
            else:
                log.info("reloaded", config=name)
                self._record(name, succeeded=True)

    def _record(self, name: str, *, succeeded: bool) -> None:
        self._succeeded.labels(name).set(succeeded)
        self._reloads.labels(name, "success" if succeeded else "failure").inc()
