"""Writing our own objects' status, and whether they can be read at all."""

from typing import Any

from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import Request
from trimtab_core.kube.writer import Writer
from trimtab_scaler.resources.fields import Status
from trimtab_scaler.resources.stored import Stored


async def write_status(writer: Writer, cache: WatchCache[Stored], stored: Stored, status: Status) -> Stored:
    """Fails with a 409 if the object changed after `stored` was read, so no stale decision is acted on."""
    metadata, resource = stored.metadata, cache.resource
    fields = status.model_dump(mode="json", exclude_defaults=True)
    body = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {
            "name": metadata.name,
            "uid": metadata.uid,
            "resourceVersion": metadata.resource_version,
        },
        "status": fields,
    }
    request = Request("PUT", resource.path(metadata.namespace, metadata.name, "status"), body)
    written = (await writer.report(request)).decode(Stored)
    cache.wrote(written)
    return written


def unready_reason(own: WatchCache[Stored], *others: WatchCache[Any]) -> str | None:
    if not own.listed and own.error and own.error.code == 404:
        return f"the {own.resource.kind} CRD is not installed. Run: trimtab crds | kubectl apply -f -"
    return next((cache.fault for cache in (own, *others) if not cache.listed), None)
