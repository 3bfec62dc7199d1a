"""What each container of a workload has used, over all the pods that it has had, from Prometheus."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.pod_names import Naming, UnknownPods, naming_of
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.ranges import Grid, Progress, read_pieces
from trimtab_scaler.sizing import history_queries as queries
from trimtab_scaler.sizing.history_queries import SCAN_SECONDS, Family, Measure, Term
from trimtab_scaler.sizing.usage import HISTORY_SECONDS, STEP_SECONDS, Usage

T = TypeVar("T")

_BATCH_WORKLOADS = 64
_BATCH_FAMILIES = 8
_SMALL_FAMILY = 4
_FEW_PODS = 4
_BATCHES_AT_ONCE = 2  # Prometheus works on one while the other is decoded
_MAX_FAILURES_IN_A_ROW = 8
_MAX_QUERY_LENGTH = 16_000  # VictoriaMetrics refuses more than 16 KiB


class Subject(NamedTuple):
    namespace: str
    kind: str
    """`Pod` for a bare pod."""
    name: str
    containers: Sequence[str]
    present_pods: Sequence[str] = ()
    """Their names. They count whatever they are called, and show how a custom kind names its pods."""


Result = tuple[Subject, dict[str, Usage] | TrimtabError]


class Outage(TrimtabError):
    """Prometheus answers nothing at all, so the workload's queries are not to blame."""


class _Wanted(NamedTuple):
    subject: Subject
    stems: list[tuple[Family, str]]


_Table = list[dict[str, NDArray[np.float64]]]
"""For each workload of a batch and each of its containers, a value for each step or NaN."""


async def read_usage(
    client: PrometheusClient,
    subjects: Iterable[Subject],
    now: float,
    *,
    seconds: float = HISTORY_SECONDS,
    progress: Progress | None = None,
    matchers: Sequence[Matcher] = (),
) -> AsyncIterator[Result]:
    """Each subject once, in any order, with every container: one that Prometheus does not know is all gaps.

    `matchers` go into every selector, for a Prometheus that holds several clusters (see `parse_matchers`).
    """
    wanted = []
    for subject in subjects:
        await asyncio.sleep(0)
        try:
            wanted.append(_Wanted(subject, _stems(subject)))
        except UnknownPods as error:
            yield subject, error
    reader = _Reader(client, now, seconds, matchers)
    waiting, done = deque(_batches(wanted)), 0
    running: deque[asyncio.Task[list[Result]]] = deque()
    try:
        while waiting or running:
            while waiting and len(running) < _BATCHES_AT_ONCE:
                running.append(asyncio.create_task(reader.read(waiting.popleft())))
            for result in await running.popleft():
                done += 1
                if progress:
                    progress(done / len(wanted))
                yield result
                await asyncio.sleep(0)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _stems(subject: Subject) -> list[tuple[Family, str]]:
    namespace, kind, name, _, present = subject
    usual = naming_of(kind, name, present)
    namings = [usual] if usual else []
    namings += [Naming(pod) for pod in present if not (usual and usual.fits(pod))]
    if not namings:
        raise UnknownPods(f"{kind} {name} has no pod to show how its past pods were named. Wait until it has")
    return [(Family(namespace, tail, kind in ("Job", "CronJob")), stem) for stem, tail in namings]


def _batches(wanted: Sequence[_Wanted]) -> list[list[_Wanted]]:
    """Joining families costs Prometheus a copy of their answers, so only small ones share a query."""
    families: defaultdict[Family, list[_Wanted]] = defaultdict(list)
    for each in wanted:
        families[each.stems[0][0]].append(each)
    batches: list[list[_Wanted]] = []
    small: list[list[_Wanted]] = []
    for members in families.values():
        if len(members) <= _SMALL_FAMILY:
            small.append(members)
        else:
            batches += _cut(members, _BATCH_WORKLOADS)
    return batches + [list(chain.from_iterable(some)) for some in _cut(small, _BATCH_FAMILIES)]


def _cut(items: list[T], size: int) -> list[list[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


class _Reader:
    def __init__(
        self, client: PrometheusClient, now: float, seconds: float, matchers: Sequence[Matcher]
    ) -> None:
        self._client = client
        self._matchers = matchers
        steps = max(1, int(seconds // STEP_SECONDS))
        self._grid = Grid((now // STEP_SECONDS - steps + 1) * STEP_SECONDS, STEP_SECONDS, steps)
        self._failures_in_a_row = 0
        self._outage: TrimtabError | None = None

    async def read(self, batch: Sequence[_Wanted]) -> list[Result]:
        """A batch that fails is halved to find whose failure it is, unless it seems to be everyone's."""
        failure = self._outage
        if failure is None:
            try:
                results = await self._read_whole(batch)
            except TrimtabError as error:
                failure = TrimtabError(str(error))  # without the traceback, which holds the batch's samples
            else:
                self._failures_in_a_row = 0
                return results
            if (await self._client.instant("vector(1)")).problem:
                failure = self._outage = Outage(str(failure))
            elif len(batch) > 1 and self._failures_in_a_row < _MAX_FAILURES_IN_A_ROW:
                half = len(batch) // 2
                return await self.read(batch[:half]) + await self.read(batch[half:])
            self._failures_in_a_row += 1
        return [(each.subject, failure) for each in batch]

    async def _read_whole(self, batch: Sequence[_Wanted]) -> list[Result]:
        memory = await self._memory(batch)
        cpu = await self._cpu(batch, memory)
        kills = await self._oom_kills(batch)
        return [
            (
                each.subject,
                {
                    name: Usage(
                        cores[name].astype(np.float32), held[name].astype(np.float32), at.get(name, 0)
                    )
                    for name in each.subject.containers
                },
            )
            for each, cores, held, at in zip(batch, cpu, memory, kills, strict=True)
        ]

    async def _memory(self, batch: Sequence[_Wanted]) -> _Table:
        """The step that has begun counts towards the last whole one, or the newest peak would be missed."""
        table = await self._table(queries.memory, batch, self._grid._replace(size=self._grid.size + 1))
        for containers in table:
            for name, peaks in containers.items():
                peaks[peaks <= 0] = np.nan  # a container that has exited
                peaks[-2] = np.fmax(peaks[-2], peaks[-1])
                containers[name] = peaks[:-1]
        return table

    async def _cpu(self, batch: Sequence[_Wanted], memory: _Table) -> _Table:
        """A rate needs two samples in a step. Where many steps had only one, a wider window fills them."""
        table = await self._table(queries.cpu, batch, self._grid)

        def lacking(index: int, name: str) -> NDArray[np.bool_]:
            return np.isnan(table[index][name]) & ~np.isnan(memory[index][name])

        sparse = [
            index
            for index, containers in enumerate(memory)
            if any(
                lacking(index, name).sum() > np.isfinite(held).sum() / 10 for name, held in containers.items()
            )
        ]
        wider = await self._table(queries.seldom_scraped_cpu, [batch[index] for index in sparse], self._grid)
        for index, containers in zip(sparse, wider, strict=True):
            for name, cores in containers.items():
                np.copyto(table[index][name], cores, where=lacking(index, name))
        return table

    async def _oom_kills(self, batch: Sequence[_Wanted]) -> list[dict[str, int]]:
        """A coarse search shows which workloads, and which times, are worth a close look."""
        start, end = self._grid.start - STEP_SECONDS, self._grid.time(self._grid.size)
        scan = Grid.within(start, end + SCAN_SECONDS - 1, SCAN_SECONDS)
        kills: list[dict[str, int]] = []
        for each, signs in zip(batch, await self._table(queries.signs_of_oom, batch, scan), strict=True):
            kills.append({})
            if times := [scan.time(int(i)) for row in signs.values() for i in np.flatnonzero(row > 0)]:
                close = Grid.within(max(start, min(times) - SCAN_SECONDS), min(end, max(times)), STEP_SECONDS)
                (sizes,) = await self._table(queries.oom_killed_at, [each], close)
                kills[-1] = {name: round(np.nanmax(row, initial=0)) * 1000 for name, row in sizes.items()}
        return kills

    async def _table(self, measure: Measure, batch: Sequence[_Wanted], grid: Grid) -> _Table:
        table = [{name: np.full(grid.size, np.nan) for name in each.subject.containers} for each in batch]
        rows: defaultdict[tuple[Family, str, str], list[NDArray[np.float64]]] = defaultdict(list)
        for each, containers in zip(batch, table, strict=True):
            for family, stem in each.stems:
                for name, row in containers.items():
                    rows[family, stem, name].append(row)
        if not rows:
            return table
        terms, done = self._terms(rows), 0
        pods = sum(len(each.subject.present_pods) or 1 for each in batch) / len(batch)
        # Folding the pods doubles Prometheus's work, so it is asked for only where it saves many series.
        is_few = len(terms) == 1 and pods <= _FEW_PODS and not terms[0].family.runs_to_completion
        query = measure(terms[0]) if is_few else queries.query(measure, terms)
        if len(query) > _MAX_QUERY_LENGTH and (half := len(batch) // 2):
            return await self._table(measure, batch[:half], grid) + await self._table(
                measure, batch[half:], grid
            )
        expected = round(len(rows) * pods) if is_few else len(rows)
        async for piece in read_pieces(self._client, query, grid, expected_series=expected):
            place = slice(done, done + piece.grid.size)
            for series in piece.series:
                values = np.frombuffer(series.values)
                values[np.isinf(values)] = np.nan
                source = queries.source_of(series.labels, terms)
                for row in rows.get(source, ()) if source else ():
                    np.fmax(row[place], values, out=row[place])
            done = place.stop
        return table

    def _terms(self, sources: Iterable[tuple[Family, str, str]]) -> list[Term]:
        found: defaultdict[Family, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        for family, stem, container in sources:
            found[family][0].add(stem)
            found[family][1].add(container)
        return [
            Term(family, sorted(stems), sorted(containers), self._matchers)
            for family, (stems, containers) in found.items()
        ]
