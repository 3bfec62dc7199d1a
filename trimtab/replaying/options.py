"""The flags of `trimtab replay`. Durations are in seconds."""

from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Options:
    manifests: tuple[Path, ...] = ()
    trace: Path | None = None
    prometheus_url: str | None = None
    sample: bool = False
    since: float | None = None
    startup: float | None = None
    period: float = 15
    lag: float = 30
    warm_up: float | None = None
    capacity: float | None = None
    max_unserved: float | None = None
    request: float | None = None
    metric: str | None = None
    column: str | None = None
    trace_zone: tzinfo | None = None
    date_order: str | None = None
    decimal: str | None = None
    rules: Path | None = None
    settings: Path | None = None
    namespace: str | None = None
    html: Path | None = None
    output: str | None = None
