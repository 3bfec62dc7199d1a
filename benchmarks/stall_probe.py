"""Asks a server one small question over and over, from a process of its own, until its input ends.

A slow answer means a blocked event loop, or a machine with no core to spare. Linux counts how long each
thread has waited for a core, so taking away the server's wait and our own leaves the first.
"""

import gc
import http.client
import json
import select
import ssl
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit


def _seconds_without_a_core(*pids: object) -> float:
    """For each process's main thread."""
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) for pid in pids) / 1e9


def _ask(connection: http.client.HTTPConnection, path: str) -> None:
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise SystemExit(f"{path} answered {response.status}: {body!r}")


def _connect(address: str, tls_files: list[str]) -> http.client.HTTPConnection:
    if not tls_files:
        return http.client.HTTPConnection(address)
    authority, certificate, key = tls_files
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_cert_chain(certificate, key)
    return http.client.HTTPSConnection(address, context=context)


def probe(server_pid: str, url: str, gap_seconds: str, *tls_files: str) -> dict[str, float]:
    connection, path = _connect(urlsplit(url).netloc, list(tls_files)), urlsplit(url).path
    _ask(connection, path)
    print("connected", flush=True)
    slowest = stall = 0.0
    while not select.select([sys.stdin], [], [], float(gap_seconds))[0]:
        starved, started = _seconds_without_a_core(server_pid, "self"), time.monotonic()
        _ask(connection, path)
        taken = time.monotonic() - started
        slowest = max(slowest, taken)
        stall = max(stall, taken - (_seconds_without_a_core(server_pid, "self") - starved))
    return {"stall_ms": 1000 * stall, "slowest_ms": 1000 * slowest}


if __name__ == "__main__":
    gc.disable()
    print(json.dumps(probe(*sys.argv[1:])))
