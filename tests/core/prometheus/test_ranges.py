"""The range splitter, on a real Prometheus, and on a stand-in for faults that one cannot show."""

import gc
import math
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.harness.backfill import client_of, prometheus_with_past
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.ranges import Grid, read_pieces, read_range
from trimtab_core.serving import listen


@pytest.fixture(scope="module")
async def client():
    async with (
        prometheus_with_past({}, days=0.01, flags={"query.max-samples": 15_000}) as server,
        client_of(server.url) as connected,
    ):
        yield connected


def many(count):
    """A query for so many series, each of which gives the time."""
    return " or ".join(f'label_replace(vector(time()), "n", "{n}", "", "")' for n in range(count))


@pytest.mark.parametrize(
    ("start", "end", "step", "grid"),
    [
        pytest.param(60, 180, 60, (60, 60, 3), id="both ends count"),
        pytest.param(61, 179, 60, (120, 60, 1), id="inwards to the step"),
        pytest.param(61, 119, 60, (120, 60, 0), id="between two steps"),
        pytest.param(600, 0, 60, (600, 60, 0), id="backwards"),
        pytest.param(1.5, 2.5, 0.5, (1.5, 0.5, 3), id="under a second"),
    ],
)
def test_the_grid(start, end, step, grid):
    assert Grid.within(start, end, step) == grid


@pytest.mark.parametrize("step", [0, -1, math.nan])
def test_a_step_must_be_positive(step):
    with pytest.raises(TrimtabError, match="step"):
        Grid.within(0, 1, step)


async def test_more_points_than_prometheus_allows_come_whole_and_in_order(client):
    assert "11,000" in (await client.undecoded_range("time()", 0, 15 * 23_000, 15)).problem
    shares = []
    _, (series,) = await read_range(client, "time()", 7, 15 * 23_000 + 7, 15, progress=shares.append)
    assert list(series.values) == list(range(15, 15 * 23_000 + 1, 15))
    assert shares == [2048 / 23_000, 13_048 / 23_000, 1]


async def test_decoding_sets_off_no_garbage_collection(client):
    thresholds = gc.get_threshold()
    gc.set_threshold(5000)
    try:
        gc.collect(0)
        before = gc.get_stats()
        await read_range(client, "time()", 0, 15 * 23_000, 15)
        assert gc.get_stats() == before
    finally:
        gc.set_threshold(*thresholds)


async def test_a_piece_with_too_many_samples_is_halved(client):
    assert "too many samples" in (await client.undecoded_range(many(10), 1, 2000, 1)).problem
    _, series = await read_range(client, many(10), 1, 2000, 1)
    assert {s.labels["n"]: list(s.values) for s in series} == {
        str(n): list(range(1, 2001)) for n in range(10)
    }


async def test_no_value_differs_from_a_nan(client):
    _, (series,) = await read_range(client, "(vector(time()) < 2) or (vector(time()) > 2) * NaN", 1, 3, 1)
    assert (str(list(series.values)), list(series.present)) == ("[1.0, nan, nan]", [1, 0, 1])


async def test_a_bad_query_is_an_error(client):
    with pytest.raises(TrimtabError, match="parse error"):
        await read_range(client, "sum(", 0, 60, 1)


@asynccontextmanager
async def stand_in(fault, series=1):
    """`fault` is given a piece's number and size. Yields a client, and the sizes that were asked for."""
    sizes = []

    async def handle(request):
        times = range(int(float(request.query["start"])), int(float(request.query["end"])) + 1)
        sizes.append(len(times))
        values = [[time, "0.123456789012345"] for time in times]
        result = [{"metric": {"n": str(n)}, "values": values} for n in range(series)]
        body = {"status": "success", "data": {"resultType": "matrix", "result": result}}
        body |= fault(len(sizes), len(times)) or {}
        return web.json_response(body, status=503 if "error" in body else 200)

    async with listen(handle, "127.0.0.1", 0) as port, client_of(f"http://127.0.0.1:{port}") as connected:
        yield connected, sizes


TIMEOUT = {"status": "error", "error": "query timed out in expression evaluation"}
TOO_BIG = {"status": "error", "error": "query processing would load too many samples into memory"}
GARBAGE = {"data": {"resultType": "matrix", "result": [{"metric": {}, "values": [[1, "one"]]}]}}


async def test_a_piece_that_times_out_is_halved_and_the_rest_stay_small():
    async with stand_in(lambda _, size: size > 300 and TIMEOUT) as (client, sizes):
        _, (series,) = await read_range(client, "x", 1, 1000, 1)
    assert sizes == [1000, 500, 250, 250, 250, 250]
    assert all(series.present)


@pytest.mark.parametrize(
    ("fault", "message", "calls"),
    [
        pytest.param(TIMEOUT, "timed out", 6, id="always too slow"),
        pytest.param(TOO_BIG, "too many samples", 8, id="always too big"),
        pytest.param({"warnings": ["a store is away"]}, "partial: a store is away", 2, id="partial"),
        pytest.param({"isPartial": True}, "partial", 2, id="partial, as VictoriaMetrics says it"),
        pytest.param({"status": "error", "error": "no disk"}, "no disk", 2, id="failed"),
        pytest.param(GARBAGE, "cannot be used", 2, id="not numbers"),
    ],
)
async def test_a_later_piece_that_is_not_whole_fails_the_range(fault, message, calls):
    async with stand_in(lambda number, _: number > 1 and fault) as (client, sizes):
        with pytest.raises(TrimtabError, match=message):
            await read_range(client, "x", 1, 3000, 1, max_points=1024)
    assert len(sizes) == calls


async def test_pieces_shrink_when_there_are_more_series_than_expected():
    async with stand_in(lambda *_: None, series=100) as (client, sizes):
        pieces = [piece async for piece in read_pieces(client, "x", Grid(1, 1, 1000), expected_series=4)]
    assert sum(piece.grid.size for piece in pieces) == 1000
    assert sizes[0] == 512
    assert 300 < sizes[1] < 450
