"""Waiting for a condition, never for a fixed time."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

import aiohttp

from trimtab.sandbox.processes import Process
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError


async def until(what: str, check: Callable[[], Any], *watched: Process, seconds: float = 90) -> Any:
    """The first true result of `check`, awaited if need be. A server that is not up yet counts as false."""
    deadline, last = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        for process in watched:
            process.require_running()
        try:
            result = check()
            if found := await result if inspect.isawaitable(result) else result:
                return found
        except (KubeError, aiohttp.ClientError) as error:
            last = f": {error}"
        await asyncio.sleep(0.1)
    raise TrimtabError(f"gave up after {seconds:g} s of waiting for {what}{last}")


async def answers_ok(url: str) -> bool:
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.ok
