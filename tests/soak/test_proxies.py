import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from soak.rig.balancer import balancing
from soak.rig.link import NO_ANSWER, Link
from tests.harness.services import eventually
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.serving import listen


@pytest.fixture
async def scene():
    """A link to a server that echoes calls, and whose watch says what is put in `events`."""
    heard, events = [], asyncio.Queue()

    async def handle(request):
        heard.append(await request.read())
        if "watch" not in request.query:
            return web.Response(text=f"{request.method} {request.raw_path}", status=201)
        response = web.StreamResponse()
        await response.prepare(request)
        while chunk := await events.get():
            await response.write(chunk)
        return response

    async with listen(handle, LOOPBACK, 0) as port, aiohttp.ClientSession() as session:
        link = Link(session, f"http://{LOOPBACK}:{port}")
        async with link.listening():
            yield SimpleNamespace(link=link, session=session, heard=heard, events=events)
        events.put_nowait(b"")


async def post(scene):
    async with scene.session.post(f"{scene.link.url}/a?b=c+d", data=b"body") as response:
        return response.status, await response.text()


async def start_watch(scene):
    """Its server has sent one event and half of the next."""
    response = await scene.session.get(f"{scene.link.url}/pods?watch=true")
    scene.events.put_nowait(b"one\ntw")
    assert await response.content.readline() == b"one\n"
    return response, next(iter(scene.link.watches))


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        pytest.param(lambda _: NO_ANSWER, aiohttp.ServerDisconnectedError, id="before the status"),
        pytest.param(lambda a: replace(a, breaks_after=3), aiohttp.ClientPayloadError, id="in the body"),
    ],
)
async def test_a_rule_breaks_answers_only_while_it_applies(scene, spoil, error):
    async def rule(call, forward):
        return spoil(await forward(call))

    with scene.link.applying(rule), pytest.raises(error):
        await post(scene)
    assert await post(scene) == (201, "POST /a?b=c+d")
    assert scene.heard == [b"body", b"body"]


async def test_a_held_write_lands_after_its_sender_has_gone(scene):
    held, released = asyncio.Event(), asyncio.Event()

    async def rule(call, forward):
        held.set()
        await released.wait()
        return await forward(call)

    with scene.link.applying(rule):
        sender = asyncio.create_task(post(scene))
        await held.wait()
    sender.cancel()
    await post(scene)  # by its answer, the link has seen the first connection close
    released.set()
    await eventually(lambda: scene.heard, [b"body", b"body"])


async def test_an_event_of_ours_follows_a_whole_one(scene):
    response, watch = await start_watch(scene)
    watch.end_with(b"expired")
    assert await response.content.read() == b"expired\n"
    assert not scene.link.watches


async def test_a_cut_watch_ends_in_an_error(scene):
    response, watch = await start_watch(scene)
    watch.cut()
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.content.read()


async def test_a_silenced_watch_loses_nothing(scene):
    response, watch = await start_watch(scene)
    with watch.silenced():
        scene.events.put_nowait(b"o\n")
        await eventually(lambda: watch.withheld, 1)
        assert response.content.read_nowait() == b""
    assert await response.content.readline() == b"two\n"
    response.close()
    await eventually(lambda: scene.link.watches, set())


async def test_new_connections_go_to_ready_pods_in_turn():
    async def name_own_port(request):
        return web.Response(text=str(request.transport.get_extra_info("sockname")[1]))

    async with AsyncExitStack() as stack:
        ready = [await stack.enter_async_context(listen(name_own_port, LOOPBACK, 0)) for _ in range(2)]
        port = await stack.enter_async_context(balancing(lambda: ready))

        async def reached():
            async with aiohttp.request("GET", f"http://{LOOPBACK}:{port}") as response:
                return int(await response.text())

        assert [await reached(), await reached()] == ready
        ready.pop()
        assert [await reached(), await reached()] == ready * 2
        ready.pop()
        with pytest.raises(aiohttp.ClientError):
            await reached()
