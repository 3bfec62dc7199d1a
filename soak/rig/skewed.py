"""`python skewed.py FILE ARGUMENTS...` is `trimtab ARGUMENTS...` with a wall clock that FILE moves.

FILE holds the offset in seconds, as one native double. Only `time.time` follows it, and trimtab's `Clock`
reads that. The monotonic clock is left alone, as it is when a machine's time is set.
"""

import mmap
import struct
import sys
import time
from pathlib import Path


def skew_clock(offset_file: Path) -> None:
    with offset_file.open("rb") as file:
        offset = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    true_time = time.time
    time.time = lambda: true_time() + struct.unpack_from("d", offset)[0]


def set_offset(offset_file: Path, seconds: float) -> None:
    offset_file.touch()
    with offset_file.open("r+b") as file:  # in place, since the process has it mapped
        file.write(struct.pack("d", seconds))


if __name__ == "__main__":
    skew_clock(Path(sys.argv.pop(1)))

    from trimtab.cli import main

    main(prog_name="trimtab")
