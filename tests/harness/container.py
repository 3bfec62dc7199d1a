"""Runs trimtab as a container would: as user 65532 with no capabilities, on a read-only root that holds only
its volumes and the Python installation.

With no arguments, its exit code says whether this machine allows that.

    python -I container.py [ROOT ARGUMENT...]
"""

import ctypes
import os
import sys
import tempfile
from pathlib import Path

USER = 65532
IMAGE = {"/usr", "/lib", "/lib64", "/etc/ssl", sys.base_prefix, sys.prefix, str(Path(__file__).parents[2])}
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE = 1, 32, 4096, 16384
_LOCKED = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC  # a remount may not drop these
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source, target, flags):
    _checked(_libc.mount(os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(flags), None))


def enter(root):
    user, group = os.getuid(), os.getgid()
    _checked(_libc.unshare(_NEW_USER | _NEW_MOUNTS))
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{USER} {user} 1"),
        ("gid_map", f"{USER} {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)

    _mount(root, root, _BIND)
    image = sorted(filter(os.path.isdir, IMAGE))
    for directory in (*image, "/proc", "/dev"):
        Path(root + directory).mkdir(parents=True, exist_ok=True)
        _mount(directory, root + directory, _BIND | _RECURSIVE)
    for target in (root + directory for directory in ("", *image)):
        _mount("", target, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(target).f_flag & _LOCKED)
    os.chroot(root)
    os.chdir("/")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        enter(sys.argv[1])
        os.execv(sys.executable, [sys.executable, "-m", "trimtab", *sys.argv[2:]])
    with tempfile.TemporaryDirectory() as scratch:
        if not os.fork():
            try:
                enter(scratch)
                os.execv(sys.executable, [sys.executable, "-c", "import trimtab"])
            finally:
                os._exit(1)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
