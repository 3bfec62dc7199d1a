"""Faults in Prometheus, and on the way to it."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from soak.faults.strike import Strike
from soak.rig.chart import MAIN, NODES, SIZING
from soak.rig.link import NO_ANSWER, Answer, Call, Forward, Rule
from trimtab.sandbox.waiting import until

_SERVER = "Prometheus"
_PAGE = b"<!DOCTYPE html><html><title>Sign in</title><body>Your session has expired.</body></html>"


async def down(strike: Strike) -> None:
    error = strike.pick((NO_ANSWER, Answer(503, b"Service Unavailable")))
    await _spoil(strike, lambda _: error)


async def html(strike: Strike) -> None:
    page = Answer(strike.pick((200, 502)), _PAGE, {"Content-Type": "text/html"})
    await _spoil(strike, lambda _: page)


async def empty(strike: Strike) -> None:
    await _spoil(strike, emptied)


async def truncated(strike: Strike) -> None:
    share, honest = strike.random.uniform(0.1, 0.95), strike.pick((True, False))

    def cut(answer: Answer) -> Answer:
        """The connection breaks, or a proxy passes on the part that it has as if it were all."""
        kept = int(len(answer.body) * share)
        return replace(answer, breaks_after=kept) if honest else replace(answer, body=answer.body[:kept])

    await _spoil(strike, cut)


async def slow(strike: Strike) -> None:
    """The answers are right when they are made, and old when they come."""
    delay, ends = strike.pick((1.0, 4.0, strike.seconds)), time.monotonic() + strike.seconds

    async def rule(call: Call, forward: Forward) -> Answer:
        answer = await forward(call)
        strike.took_effect = True
        await asyncio.sleep(min(delay, ends - time.monotonic()))
        return answer

    await _apply(strike, rule)


async def restart(strike: Strike, *, wiped: bool = False) -> None:
    server = strike.rig.sandbox.prometheus
    with strike.alone_on(_SERVER):
        strike.begin(took_effect=True)
        await server.stop()
        if wiped:
            strike.rig.past.restore()
        await strike.last()
        await server.restart()
        await _until_scraped(strike)


async def stop_ingesting(strike: Strike) -> None:
    server = strike.rig.sandbox.prometheus
    with strike.alone_on(_SERVER):
        strike.begin(took_effect=True)
        server.scrape_only(None)
        await strike.last()
        server.scrape_only(server.target_ports)
        await _until_scraped(strike)


async def drop_targets(strike: Strike) -> None:
    """They leave service discovery, so no `up` of 0 tells of them."""
    server = strike.rig.sandbox.prometheus
    ports = server.target_ports
    with strike.alone_on(_SERVER):
        strike.begin()
        server.scrape_only(strike.random.sample(ports, strike.random.randrange(1, len(ports))))
        strike.took_effect = await _until_holds(strike, f"count(up) < {len(ports)}")
        await strike.last()
        server.scrape_only(ports)
        await _until_scraped(strike)


async def lose_targets(strike: Strike) -> None:
    """Their scrapes fail."""
    exporter = strike.rig.sandbox.exporter
    with strike.alone_on("the exporter"):
        strike.begin()
        before, lost = exporter.failed_scrapes, strike.random.randrange(1, exporter.targets)
        exporter.failing = set(strike.random.sample(range(exporter.targets), lost))
        await strike.last()
        exporter.failing = set()
        strike.took_effect = exporter.failed_scrapes > before


def emptied(answer: Answer) -> Answer:
    """What a Prometheus with no series would have said."""
    if answer.status != 200 or answer.breaks_after is not None:
        return answer
    try:
        reply = json.loads(answer.body)
    except ValueError:  # another fault has had it
        return answer
    if isinstance(reply["data"], list):
        reply["data"] = []
    elif reply["data"].get("resultType") in ("vector", "matrix"):
        reply["data"]["result"] = []
    return replace(answer, body=json.dumps(reply).encode())


async def _spoil(strike: Strike, change: Callable[[Answer], Answer]) -> None:
    async def rule(call: Call, forward: Forward) -> Answer:
        answer = await forward(call)
        if answer.status != 200:
            return answer
        strike.took_effect = True
        return change(answer)

    await _apply(strike, rule)


async def _apply(strike: Strike, rule: Rule) -> None:
    # The other roles ask too seldom for a fault on them alone to be met.
    pods = strike.some_pods([MAIN]) + strike.live_pods(*strike.pick([(), (NODES, SIZING)]))
    await strike.apply(rule, pods, attrgetter("prometheus"))


async def _until_scraped(strike: Strike) -> None:
    await _until_holds(
        strike, f"count(timestamp(up) > {time.time()}) >= {strike.rig.sandbox.exporter.targets}"
    )


async def _until_holds(strike: Strike, query: str) -> bool:
    server = strike.rig.sandbox.prometheus

    async def holds() -> bool:
        async with strike.rig.session.get(f"{server.url}/api/v1/query", params={"query": query}) as reply:
            return bool((await reply.json())["data"]["result"])

    return bool(await until(query, holds, server.process))
