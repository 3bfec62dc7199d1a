"""What the sandbox's Prometheus scrapes."""

import math
import re
import zlib
from collections.abc import Callable, Mapping

from aiohttp import web

from trimtab_core.prometheus.promql import quote

Series = str
"""A name and its labels, as the text format writes them."""

_POD = re.compile(r'[{,]pod="[^"]*"')


def series(name: str, labels: Mapping[str, str]) -> Series:
    return name + "{" + ",".join(f"{label}={quote(value)}" for label, value in sorted(labels.items())) + "}"


class Exporter:
    def __init__(self, targets: int = 1) -> None:
        """The series are shared out among the targets, each pod's to one of them."""
        self.targets = targets
        self.failing: set[int] = set()
        """The targets whose scrapes fail."""
        self.failed_scrapes = 0
        self.collectors: list[Callable[[], Mapping[Series, float]]] = []
        self._fixed: dict[Series, float] = {}

    def set(self, name: str, value: float | None, /, **labels: str) -> None:
        """Export a value of the caller's choosing. None withdraws the series."""
        if value is None:
            self._fixed.pop(series(name, labels), None)
        else:
            self._fixed[series(name, labels)] = value

    async def handle(self, _request: web.BaseRequest, target: int = 0) -> web.Response:
        if target in self.failing:
            self.failed_scrapes += 1
            return web.Response(status=503)
        sources = (self._fixed, *(collect() for collect in self.collectors))
        lines = (
            f"{key} {_number(value)}\n"
            for source in sources
            for key, value in source.items()
            if self.target_of(key) == target
        )
        return web.Response(text="".join(lines))

    def target_of(self, key: Series) -> int:
        if self.targets == 1:
            return 0
        pod = _POD.search(key)
        return zlib.crc32((pod[0][1:] if pod else key).encode()) % self.targets


def _number(value: float) -> str:
    return repr(value) if math.isfinite(value) else {math.inf: "+Inf", -math.inf: "-Inf"}.get(value, "NaN")
