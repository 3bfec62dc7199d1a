"""How far a long command has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from trimtab.output import plain

Advance = Callable[[float], None]
"""Takes the share that is done."""


@contextmanager
def progress_bar() -> Iterator[Callable[[str], Advance]]:
    """On standard error, if that is a terminal. It goes when the work is done."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    def stage(name: str) -> Advance:
        bar.start()  # not before, since a manifest or a trace may be typed in
        task = bar.add_task(plain(name), total=1)
        return lambda share: bar.update(task, completed=share)

    try:
        yield stage
    finally:
        if bar.live.is_started:
            bar.stop()
