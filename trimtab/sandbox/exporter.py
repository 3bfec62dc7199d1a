"""The one page that the sandbox's Prometheus scrapes."""

import math
from collections.abc import Callable, Mapping

from aiohttp import web

from trimtab_core.prometheus.promql import quote

Series = str
"""A name and its labels, as the text format writes them."""


def series(name: str, labels: Mapping[str, str]) -> Series:
    return name + "{" + ",".join(f"{label}={quote(value)}" for label, value in sorted(labels.items())) + "}"


class Exporter:
    def __init__(self) -> None:
        self.collectors: list[Callable[[], Mapping[Series, float]]] = []
        self._fixed: dict[Series, float] = {}

    def set(self, name: str, value: float | None, /, **labels: str) -> None:
        """Export a value of the caller's choosing. None withdraws the series."""
        if value is None:
            self._fixed.pop(series(name, labels), None)
        else:
            self._fixed[series(name, labels)] = value

    async def handle(self, _request: web.BaseRequest) -> web.Response:
        sources = (self._fixed, *(collect() for collect in self.collectors))
        lines = (f"{key} {_number(value)}\n" for source in sources for key, value in source.items())
        return web.Response(text="".join(lines))


def _number(value: float) -> str:
    return repr(value) if math.isfinite(value) else {math.inf: "+Inf", -math.inf: "-Inf"}.get(value, "NaN")
