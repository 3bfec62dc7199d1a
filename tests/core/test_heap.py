import platform
from pathlib import Path

import pytest

from trimtab_core.heap import trim


def resident_mib():
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) / 1024


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc can trim")
def test_holes_in_the_heap_are_given_back():
    buffers = [b"x" * 100_000 for _ in range(1000)]
    del buffers[::2]
    before = resident_mib()
    trim()
    assert before - resident_mib() > 30
