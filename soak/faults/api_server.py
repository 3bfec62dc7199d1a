"""Faults in the API server, and on the way to it."""

import asyncio
import json
import signal
import time
from contextlib import ExitStack
from operator import attrgetter

from soak.faults.strike import Strike, insist
from soak.rig.link import NO_ANSWER, Answer, Call, Forward, Watch
from soak.rig.pod import Pod
from soak.rig.traffic import changes_cluster
from trimtab_core.kube.client import Request

_API = attrgetter("api")
_SHARES = (0.3, 1.0)
"""Of the calls that could fail, those that do."""


def _failure(code: int, reason: str, **headers: str) -> Answer:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason}
    body = json.dumps(status | {"message": f"{reason}, injected by the soak"}).encode()
    return Answer(code, body, {"Content-Type": "application/json", **headers})


_EXPIRED = _failure(410, "Expired")
_SERVER_ERRORS = (
    _failure(500, "InternalError"),
    _failure(503, "ServiceUnavailable"),
    _failure(504, "Timeout"),
    Answer(502, b"<html><h1>502 Bad Gateway</h1></html>", {"Content-Type": "text/html"}),
    NO_ANSWER,
)


async def restart(program: str, strike: Strike) -> None:
    sandbox = strike.rig.sandbox
    with strike.alone_on("the control plane"):
        strike.begin(took_effect=True)
        await sandbox.control_plane.running[program].stop(signal.SIGKILL)
        await strike.last()
        sandbox.control_plane.start_again(program)
        # /readyz may give the verdict that it reached on etcd a moment ago, so read through to it too.
        await insist(lambda: sandbox.admin.get("namespaces", "", "default"))
        await insist(lambda: sandbox.admin.kube.send(Request("GET", "/readyz")))


async def drop_watches(strike: Strike) -> None:
    for watch in _begin_on_watches(strike, strike.some_pods()):
        watch.cut()


async def expire_watches_in_stream(strike: Strike) -> None:
    for watch in _begin_on_watches(strike, strike.some_pods()):
        watch.end_with(b'{"type":"ERROR","object":%s}' % _EXPIRED.body)


async def expire_watches(strike: Strike) -> None:
    refused: set[tuple[str, str]] = set()

    async def rule(call: Call, forward: Forward) -> Answer:
        if not call.is_watch or (call.member, call.url.path) in refused:
            return await forward(call)
        refused.add((call.member, call.url.path))
        strike.took_effect = True
        return _EXPIRED

    pods = strike.some_pods()
    for watch in _watches(pods):
        watch.cut()
    await strike.apply(rule, pods, _API)


async def silence_watches(strike: Strike) -> None:
    watches = _begin_on_watches(strike, strike.some_pods())
    before = sum(watch.withheld for watch in watches)
    with ExitStack() as stack:
        for watch in watches:
            stack.enter_context(watch.silenced())
        await strike.last()
    strike.took_effect = sum(watch.withheld for watch in watches) > before


async def throttle(strike: Strike) -> None:
    wait = {"Retry-After": str(strike.pick((1, 2, 4)))}
    await _refuse(strike, _failure(429, "TooManyRequests", **wait))


async def fail(strike: Strike) -> None:
    await _refuse(strike, strike.pick(_SERVER_ERRORS))


async def conflict(strike: Strike) -> None:
    await _refuse(strike, _failure(409, "Conflict"), "PUT", "PATCH")


async def fail_after_applying(strike: Strike) -> None:
    share, error = strike.pick(_SHARES), strike.pick(_SERVER_ERRORS)

    async def rule(call: Call, forward: Forward) -> Answer:
        answer = await forward(call)
        if changes_cluster(call) and 200 <= answer.status < 300 and strike.random.random() < share:
            strike.took_effect = True
            return error
        return answer

    await strike.apply(rule, strike.some_pods(), _API)


async def delay_writes(strike: Strike) -> None:
    """They all land as the fault ends, by when their sender may have a successor."""
    lands = time.monotonic() + strike.seconds

    async def rule(call: Call, forward: Forward) -> Answer:
        if changes_cluster(call):
            strike.took_effect = True
            await asyncio.sleep(lands - time.monotonic())
        return await forward(call)

    await strike.apply(rule, [strike.one_pod()], _API)


async def _refuse(strike: Strike, error: Answer, *methods: str) -> None:
    share = strike.pick(_SHARES)

    async def rule(call: Call, forward: Forward) -> Answer:
        if (not methods or call.method in methods) and strike.random.random() < share:
            strike.took_effect = True
            return error
        return await forward(call)

    await strike.apply(rule, strike.some_pods(), _API)


def _watches(pods: list[Pod]) -> list[Watch]:
    return [watch for pod in pods for watch in pod.api.watches]


def _begin_on_watches(strike: Strike, pods: list[Pod]) -> list[Watch]:
    watches = _watches(pods)
    strike.begin(pods, took_effect=bool(watches))
    return watches
