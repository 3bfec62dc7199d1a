"""Long work on another core, while this process gets on with its own."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import TypeVar

from trimtab_core.errors import TrimtabError
from trimtab_scaler.replay.running import Progress

T = TypeVar("T")
Work = Callable[[Progress], T]


@contextmanager
def aside(work: Work[T]) -> Iterator[Work[T]]:
    """Starts the work, and gives a function that waits for it."""
    context = get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_do, args=(work, theirs), daemon=True)
    with theirs:
        process.start()

    def wait(progress: Progress) -> T:
        try:
            while isinstance(message := ours.recv(), float):
                progress(message)
        except EOFError:
            raise TrimtabError(
                "a second process ended early, perhaps for lack of memory. Give a shorter --since"
            ) from None
        result: T = message[0]
        return result

    try:
        yield wait
    finally:
        process.kill()
        process.join()
        ours.close()


def _do(work: Work[T], parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent handles it
    with suppress(BrokenPipeError):  # the parent was killed
        parent.send((work(lambda share: parent.send(float(share))),))
