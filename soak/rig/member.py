"""One process of `trimtab serve`, from its start to its end. Times are Unix times."""

import signal
from dataclasses import dataclass

from trimtab.sandbox.processes import Process


@dataclass(eq=False, slots=True)
class Member:
    name: str
    roles: tuple[str, ...]
    user: str
    """As the audit log has it. The pod's later processes have the same."""
    process: Process
    started: float
    signalled: float | None = None
    stop_signal: signal.Signals | None = None
    """None in a member that has ended means that it crashed."""
    ended: float | None = None

    @property
    def pid(self) -> int:
        return self.process.handle.pid

    @property
    def exit_code(self) -> int | None:
        return self.process.handle.returncode
