"""An object in a process of its own, so that its work never holds up the event loop.

A thread would not do: it holds the interpreter's lock, and so does collecting its garbage. The process ends
when its standard input closes, so it cannot outlive a parent that was killed.
"""

import asyncio
import os
import pickle
import signal
import struct
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from trimtab_core.errors import TrimtabError
from trimtab_core.heap import TRIM_SECONDS, trim

S = TypeVar("S")
R = TypeVar("R")
P = ParamSpec("P")

_LENGTH = struct.Struct("!Q")
# Numerical libraries start a thread for each core of the machine, whatever the container's share of it.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class WorkerFailed(Exception):
    """A defect, with the traceback from the other process."""


class Worker(Generic[S]):
    """One call at a time. If the process dies or a call is cancelled, the next call gets a new object."""

    def __init__(self, make: Callable[[], S], *, niceness: int = 0) -> None:
        """With a `niceness`, the process gives way to this one when they want the same core."""
        self._make = make
        self._niceness = niceness
        self._process: asyncio.subprocess.Process | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def call(self, method: Callable[Concatenate[S, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            if self._process is None:
                pipe = asyncio.subprocess.PIPE
                self._process = await asyncio.create_subprocess_exec(
                    sys.executable,
                    "-P",
                    "-m",
                    __name__,
                    str(self._niceness),
                    stdin=pipe,
                    stdout=pipe,
                    env=os.environ | _ONE_THREAD,
                )
            failure, result = await _exchange(self._process, (self._make, method, args, kwargs))
        except (asyncio.IncompleteReadError, OSError):
            await self.stop()
            raise TrimtabError(
                "the worker process ended, perhaps for lack of memory. Starting another"
            ) from None
        except BaseException:
            await self.stop()
            raise
        if failure:
            await self.stop()
            raise WorkerFailed(failure)
        answer: R = result
        return answer

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _exchange(process: asyncio.subprocess.Process, call: object) -> Any:
    assert process.stdin
    assert process.stdout
    if process.stdin.is_closing():
        raise BrokenPipeError
    request = pickle.dumps(call)
    process.stdin.write(_LENGTH.pack(len(request)) + request)
    await process.stdin.drain()
    (length,) = _LENGTH.unpack(await process.stdout.readexactly(_LENGTH.size))
    return pickle.loads(await process.stdout.readexactly(length))


def _serve(niceness: int) -> None:
    with suppress(OSError):  # a seccomp profile may forbid it
        os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent handles it
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library's stray output must not corrupt a reply
    subject, trimmed_at = None, time.monotonic()
    while len(header := requests.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(header)
        if len(request := requests.read(length)) < length:
            return
        try:
            make, method, args, kwargs = pickle.loads(request)
            subject = make() if subject is None else subject
            reply = pickle.dumps((None, method(subject, *args, **kwargs)))
        except Exception:
            reply = pickle.dumps((traceback.format_exc(), None))
        replies.write(_LENGTH.pack(len(reply)) + reply)
        replies.flush()
        if time.monotonic() - trimmed_at > TRIM_SECONDS:
            trim()
            trimmed_at = time.monotonic()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
