"""Giving freed memory back to the system.

glibc keeps what is freed in the middle of its heap. The large buffers of TLS reads land all over it, so the
resident size creeps up for many minutes while the memory in use stays the same.
"""

import ctypes

from trimtab_core.clock import Clock

TRIM_SECONDS = 10.0


def trim() -> None:
    if malloc_trim := getattr(ctypes.pythonapi, "malloc_trim", None):  # only glibc has it
        malloc_trim(ctypes.c_size_t(0))


async def keep_trimmed(clock: Clock) -> None:
    while True:
        await clock.sleep(TRIM_SECONDS)
        trim()
