"""Making and deleting namespaces, and noting each one that waits for a metrics API."""

import asyncio
import itertools
import time
from contextlib import suppress
from pathlib import Path

from soak.observing.watch import condition
from soak.record import Blockage, Fault, Record
from trimtab.sandbox.admin import Manifest
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.resources import NAMESPACES

_PROMPT_SECONDS = 5
_PAUSE_SECONDS = 5
_UNRESOLVED = b'error resolving trimtab/trimtab: service "trimtab" not found'
_DISCOVERY_SECONDS = 60


async def note_lapses(api_server_log: Path, record: Record) -> None:
    """A starting API server may fetch discovery before it has listed Services. It tries again in a minute."""
    with await asyncio.to_thread(api_server_log.open, "rb") as log:
        while True:
            await asyncio.sleep(1)
            if _UNRESOLVED in log.read():
                record.lapses.append(Fault("lapse", "", time.time(), time.time() + _DISCOVERY_SECONDS))


async def delete_namespaces(kube: KubeClient, record: Record) -> None:
    for number in itertools.count():
        name = f"doomed-{number}"
        with suppress(KubeError):  # the API server is away, so try another
            await kube.send(Request("POST", NAMESPACES.path(), {"metadata": {"name": name}}))
            await kube.send(Request("DELETE", NAMESPACES.path(name=name)))
            await _see_off(kube, record, name)
        await asyncio.sleep(_PAUSE_SECONDS)


async def _see_off(kube: KubeClient, record: Record, name: str) -> None:
    path, since = NAMESPACES.path(name=name), None
    for second in itertools.count(1):
        await asyncio.sleep(1)
        try:
            if second % _PROMPT_SECONDS == 0:  # the controller's own back-off grows to a minute
                await kube.send(
                    Request("PATCH", path, {"metadata": {"annotations": {"waited": str(second)}}})
                )
            waiting = condition(await kube.get(path, Manifest), "NamespaceDeletionDiscoveryFailure")
        except KubeError as error:
            if error.code == 404:
                record.deleted_namespaces.append(time.time())
                return
            continue
        if waiting.get("status") != "True" or "metrics.k8s.io" not in waiting["message"]:
            since = None
        elif since is None:
            since = time.time()
            record.blockages.append(Blockage(name, since, since, waiting["message"]))
        else:
            record.blockages[-1] = Blockage(name, since, time.time(), waiting["message"])
