"""The members' resident memory."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from soak.record import Reading, Record
from soak.rig import Rig


async def sample_memory(rig: Rig, record: Record) -> None:
    while True:
        record.memory += [Reading(time.time(), m.name, resident_mib(m.pid)) for m in rig.running()]
        await asyncio.sleep(1)


def resident_mib(pid: int) -> float:
    """With its children, such as the node planner."""
    total = 0.0
    with suppress(OSError):  # it has just ended
        total += (
            int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].partition("kB")[0] or 0) / 1024
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_mib(int(child)) for child in children.read_text().split())
    return total
