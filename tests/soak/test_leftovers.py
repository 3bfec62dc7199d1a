import asyncio
import sys
from pathlib import Path

from tests.harness.services import eventually

FREEZES_A_TREE = """
import signal, sys, time
from trimtab.sandbox.processes import descendants, process_group

with process_group() as group:
    # Like Prometheus, it outlives a hang-up.
    process = group.start("tree", ["sh", "-c", "trap '' HUP; sleep 600 & wait"])
    while not (children := descendants(process.handle.pid)):
        time.sleep(0.01)
    process.signal_tree(signal.SIGSTOP)
    print(group.directory, process.handle.pid, *children, flush=True)
    sys.stdin.read()
"""


def state(pid):
    """A zombie has ended too."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0].replace("Z", "")
    except OSError:
        return ""


async def test_a_frozen_process_and_its_child_end_with_a_killed_sandbox():
    pipe = asyncio.subprocess.PIPE
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", FREEZES_A_TREE, stdin=pipe, stdout=pipe
    )
    try:
        directory, *pids = (await owner.stdout.readline()).decode().split()
        await eventually(lambda: [state(pid) for pid in pids], ["T", "T"])
    finally:
        owner.kill()
        await owner.wait()
    await eventually(lambda: [state(pid) for pid in pids], ["", ""])
    await eventually(Path(directory).exists, False)
