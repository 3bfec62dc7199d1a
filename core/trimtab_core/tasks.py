"""Running endless coroutines: until a signal arrives, or for the length of a block."""

import asyncio
import resource
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_OPEN_FILES = 8192


def run_until_signalled(main: Coroutine[Any, Any, None]) -> bool:
    """Run `main`, cancelling it on SIGINT or SIGTERM so that it cleans up. Says whether a signal came."""

    import uvloop  # its TLS is native, which the adapter's throughput depends on

    async def supervise() -> bool:
        asyncio.get_running_loop().set_exception_handler(_report_unless_hung_up)
        task = asyncio.create_task(main)
        for stop in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
        return task.cancelled()

    # Some container runtimes start at 1,024, which the clients of one port could use up.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
    try:
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            return runner.run(supervise())
    except ExceptionGroup as group:
        raise _first_leaf(group) from None


def _report_unless_hung_up(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When a process wakes from a stall, uvloop's TLS can try to write to a connection that has just closed.
    The request on it fails with an error of its own."""
    is_from_tls = context["message"] == "Fatal error on SSL protocol"
    if not (is_from_tls and "the handler is closed" in str(context.get("exception"))):
        loop.default_exception_handler(context)


def _first_leaf(error: Exception) -> Exception:
    return _first_leaf(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


@asynccontextmanager
async def background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.TaskGroup]:
    """Run endless coroutines for the length of the block. If one fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in work]
        try:
            yield group
        finally:
            for task in tasks:
                task.cancel()
