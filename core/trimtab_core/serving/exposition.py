"""Answering a scrape without stalling the event loop.

Series that belong to objects are read from each object's last decision when they are asked for. So a pass
pays nothing for them, and they go when their object does. There can be tens of thousands, which
prometheus_client would render in one long turn of the loop, so they are written here, a slice at a time.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from trimtab_core.flights import SharedCalls

_SERIES_A_SLICE = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """A counter if its name ends in `_total`, and otherwise a gauge."""

    name: str
    help: str

    @property
    def heading(self) -> str:
        kind = "counter" if self.name.endswith("_total") else "gauge"
        return f"# HELP {self.name} {self.help}\n# TYPE {self.name} {kind}\n"


Series = tuple[Family, str, float]
"""With its `labels` and its value, which is never a bool."""


def labels(**values: str) -> str:
    """As they stand between the braces. Two such strings join with a comma."""
    return ",".join(f'{name}="{_escaped(value)}"' for name, value in values.items())


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


class _Table(NamedTuple):
    families: Sequence[Family]
    read: Callable[[], Iterable[Series]]


class Exposition:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._tables: list[_Table] = []
        self._renders: SharedCalls[None, bytes] = SharedCalls()

    def add(self, families: Sequence[Family], read: Callable[[], Iterable[Series]]) -> None:
        """Passes run while what `read` gives is iterated, so it must not walk a dict that they change."""
        self._tables.append(_Table(families, read))

    async def handle(self, _request: web.BaseRequest) -> web.Response:
        """Anyone may scrape, so scrapes that overlap share one copy."""
        body = await self._renders.call(None, self.render)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def render(self) -> bytes:
        parts = [generate_latest(self._registry)]
        for table in self._tables:
            # The format wants each family's lines together.
            lines = {family: [family.heading] for family in table.families}
            for count, (family, pairs, value) in enumerate(table.read()):
                if count % _SERIES_A_SLICE == 0:
                    await asyncio.sleep(0)
                lines[family].append(f"{family.name}{{{pairs}}} {value}\n")
            while lines:
                parts.append("".join(lines.pop(next(iter(lines)))).encode())
                await asyncio.sleep(0)
        return b"".join(parts)
