"""What a port refuses, and how it stops."""

import asyncio
import gc
import gzip
import random
import ssl
import tracemalloc
from contextlib import AsyncExitStack, suppress

import pytest
from aiohttp import web

from tests.harness.services import eventually
from trimtab_core.certificates import new_server_certificate
from trimtab_core.serving import Limits, Terms, listen
from trimtab_core.tls import client_context, load_key_pair

GET = b"GET / HTTP/1.1\r\nHost: a\r\n"
POST = b"POST / HTTP/1.1\r\nHost: a\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
HELD = b"GET /held HTTP/1.1\r\nHost: a\r\n\r\n"
BOMB = gzip.compress(bytes(2**23))


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def reply(self):
        """The head, or nothing if the connection has closed."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            async with asyncio.timeout(60):
                return (await self.reader.readuntil(b"\r\n\r\n")).decode()
        return ""

    async def status(self):
        return int((await self.reply() or "- 0").split()[1])


class Port:
    def __init__(self):
        self.refused, self.held, self.clients = [], 0, []
        self.release = asyncio.Event()
        self.stack = AsyncExitStack()

    async def open(self, tls=None, linger=0.0, **limits):
        terms = Terms(Limits(**limits), linger, 60, self.refused.append)
        self.number = await self.stack.enter_async_context(listen(self._handle, "127.0.0.1", 0, tls, terms))

    async def _handle(self, request):
        if request.path == "/held":
            self.held += 1
            await self.release.wait()
        return web.Response(body=bytes(2**24) if request.path == "/large" else b"")

    async def send(self, data=GET + b"\r\n", tls=None):
        self.clients.append(Client(*await asyncio.open_connection("127.0.0.1", self.number, ssl=tls)))
        self.clients[-1].writer.write(data)
        return self.clients[-1]

    async def status(self, data=GET + b"\r\n", tls=None):
        return await (await self.send(data, tls)).status()


@pytest.fixture
async def port(caplog):
    made = Port()
    yield made
    made.release.set()
    for client in made.clients:
        client.writer.transport.abort()
    await made.stack.aclose()
    assert not caplog.get_records("call")


def sized(body, *headers):
    return POST + b"".join(headers) + b"Content-Length: %d\r\n\r\n" % len(body) + body


REQUESTS = {
    "a user in 500 groups": (GET + b"X-Remote-Group: %s\r\n" % (b"g" * 64) * 500 + b"\r\n", 200, None),
    "the longest selector": (b"GET /?s=%s HTTP/1.1\r\nHost: a\r\n\r\n" % (b"%2C" * 16_384), 200, None),
    "the largest object": (sized(bytes(3 * 2**20)), 200, None),
    "a long path": (b"GET /%s HTTP/1.1\r\nHost: a\r\n\r\n" % (b"a" * 70_000), 431, "head"),
    "a long header": (GET + b"Authorization: %s\r\n\r\n" % (b"a" * 70_000), 431, "head"),
    "a large head": (GET + b"A: %s\r\n" % (b"a" * 44_000) * 3, 431, "head"),
    "many headers": (GET + b"A: a\r\n" * 2000 + b"\r\n", 400, "malformed"),
    "not HTTP": (b"\x16\x03\x01\r\n\r\n", 400, "malformed"),
    "a bad header": (GET + b"Authorization: secret\x00\r\n\r\n", 400, "malformed"),
    "a large body, before it is sent": (POST + b"Content-Length: 5000000\r\n\r\n", 413, "body"),
    "a large body in chunks": (
        CHUNKED + b"500000\r\n" + bytes(5 * 2**20),
        413,
        "body",
    ),
    "a compressed body": (sized(BOMB, b"Content-Encoding: gzip\r\n"), 415, "body"),
}


@pytest.mark.parametrize("name", REQUESTS)
async def test_a_request_is_taken_or_refused(port, name):
    data, status, reason = REQUESTS[name]
    await port.open()
    assert await port.status(data) == status
    assert port.refused == ([reason] if reason else [])
    assert await port.status() == 200


def damaged_requests(count):
    clean = (
        GET + b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        b"GET http://a:80/b?c=d HTTP/1.1\r\nHost: a\r\n\r\n",
        sized(b"hello"),
        CHUNKED + b"5\r\nhello\r\n0\r\n\r\n",
    )
    chance, stray = random.Random(1), b"\xff|[|%|:|\r\n|\0|9999|//|@| |".split(b"|")
    for _ in range(count):
        data = bytearray(b"".join(chance.choices(clean, k=chance.randint(1, 2))))
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(2)] = chance.choice(stray)
        yield data[: len(data) - chance.randrange(3)]


async def test_no_damaged_request_is_logged_or_keeps_its_place(port):
    await port.open(connections=10)
    for data in damaged_requests(200):
        client = await port.send(data)
        client.writer.write_eof()
        await client.reader.read()
    assert set(port.refused) == {"malformed"}
    assert await port.status() == 200


@pytest.mark.parametrize(
    "data", [b"", GET, POST + b"Content-Length: 9\r\n\r\nhalf"], ids=["silent", "in the head", "in the body"]
)
async def test_a_client_that_stalls_is_dropped(port, data):
    await port.open(transfer_seconds=0.1)
    assert await port.status(data) == 0
    assert port.refused == ["slow"]


async def test_so_is_one_that_does_not_read(port):
    await port.open(transfer_seconds=0.2)
    await port.send(GET.replace(b"/", b"/large", 1) + b"\r\n")
    await eventually(lambda: port.refused, ["slow"])


async def test_an_idle_connection_closes_and_a_slow_answer_is_waited_for(port):
    await port.open(transfer_seconds=3, idle_seconds=3.1)
    waiting, idle = await port.send(HELD), await port.send()
    assert [await idle.status(), await idle.status()] == [200, 0]
    port.release.set()
    assert await waiting.status() == 200
    assert port.refused == []


async def test_stalled_handshakes_make_way_for_a_newcomer(port):
    pair, context = new_server_certificate(None, ["127.0.0.1"]), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(context, pair.certificate_pem + pair.key_pem)
    await port.open(context, connections=3, transfer_seconds=600)
    stalled = [await port.send(b"\x16\x03") for _ in range(5)]
    assert await port.status(tls=client_context(verify=False)) == 200
    assert [await client.status() for client in stalled[:3]] == [0, 0, 0]
    assert port.refused == ["connections"] * 3


async def test_work_counts_until_it_ends_even_if_its_client_has_left(port):
    await port.open(connections=2)
    clients = [await port.send(HELD) for _ in range(2)]
    await eventually(lambda: port.held, 2)
    clients[0].writer.transport.abort()
    assert [await port.status(), await port.status()] == [0, 0]
    port.release.set()
    assert await clients[1].status() == 200
    assert await port.status() == 200


async def test_unfinished_requests_share_one_cap_on_memory(port):
    await port.open(held_bytes=250_000, transfer_seconds=600)
    for _ in range(5):
        await port.send(sized(bytes(100_000))[:-1])
    await eventually(lambda: port.refused, ["memory"] * 3)
    assert await port.status() == 200


async def test_one_that_is_dropped_before_its_body_is_asked_for_is_not_logged(port):
    await port.open(held_bytes=50_000)
    first, second = await port.send(), await port.send()
    assert [await first.status(), await second.status()] == [200, 200]
    first.writer.write(sized(bytes(40_000))[:-1])
    second.writer.write(sized(bytes(20_000)))
    assert [await first.status(), await second.status()] == [0, 200]


async def test_large_requests_that_are_being_answered_lock_out_no_small_one(port):
    large = sized(bytes(100_000)).replace(b"/", b"/held", 1)
    await port.open(held_bytes=len(large) + 500)
    await port.send(large)
    await eventually(lambda: port.held, 1)
    assert [await port.status(large), await port.status()] == [0, 200]


async def test_a_body_is_not_counted_as_head_wherever_the_bytes_are_split(port):
    await port.open(head_bytes=1000)
    request = sized(b"a" * 2000)
    for split in range(request.index(b"\r\n\r\n"), len(request) - 2000):
        client = await port.send(request[:split])
        assert await port.status() == 200  # by now the first part has been read
        client.writer.write(request[split:])
        assert await client.status() == 200


async def test_what_a_dropped_client_sent_is_freed_without_a_collection(port):
    await port.open(held_bytes=2**20, transfer_seconds=600)
    request = sized(bytes(2**21))

    def held_by_aiohttp():
        traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/aiohttp/*")]).traces
        return sum(trace.size for trace in traces)

    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(8):
            assert await port.status(request) == 0
        await eventually(held_by_aiohttp, lambda held: held < 2**20, seconds=10)
    finally:
        tracemalloc.stop()
        gc.enable()


async def test_a_stopping_port_turns_clients_away_by_answering_them(port):
    await port.open(linger=600)
    pooled, waiting = await port.send(), await port.send(HELD)
    assert "Connection: close" not in await pooled.reply()
    stopping = asyncio.create_task(port.stack.aclose())
    await asyncio.sleep(0)
    pooled.writer.write(GET + b"\r\n")
    for reply in (await pooled.reply(), await (await port.send()).reply()):
        assert reply.startswith("HTTP/1.1 200")
        assert "Connection: close" in reply

    stopping.cancel()  # in place of the delay's end
    await asyncio.sleep(0)
    with pytest.raises(ConnectionRefusedError):
        await port.send()
    port.release.set()
    assert await waiting.status() == 200
    await asyncio.wait([stopping])
