"""Ends the sandbox when its parent does, however that happens.

This script leads the process group that every sandbox process joins, and waits on a pipe from the parent.
The kernel closes that pipe even after `kill -9`. It imports nothing of trimtab's, and runs with `python -I`.
"""

import os
import shutil
import signal
import sys
import time


def main(directory: str) -> None:
    # If a process of the group is stopped when the parent dies, the kernel hangs up on all of them.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.buffer.read()
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setsid()  # leave the group, to outlive it and clear up
    os.killpg(group, signal.SIGKILL)
    for _ in range(50):  # a dying process may still be writing
        shutil.rmtree(directory, ignore_errors=True)
        if not os.access(directory, os.F_OK):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
