"""Our own objects as the API server holds them, and the writing of their status."""

from typing import Any, TypeVar

import structlog
from pydantic import ValidationError

from trimtab_core.documents import Document, validate
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import Request
from trimtab_core.kube.objects import AnnotatedMetadata, Slim
from trimtab_core.kube.writer import Writer
from trimtab_scaler.resources.fields import Spec, Status

SpecT = TypeVar("SpecT", bound=Spec)
StatusT = TypeVar("StatusT", bound=Status)
log = structlog.get_logger()


class Stored(Slim, frozen=True):
    """The spec stays undecoded here, so that one which cannot be read troubles only its own object."""

    metadata: AnnotatedMetadata
    spec: dict[str, Any] = {}
    status: dict[str, Any] = {}

    def read_spec(self, model: type[SpecT]) -> SpecT:
        return validate(Document("spec", self.spec), model)

    def read_status(self, model: type[StatusT]) -> StatusT:
        try:
            return model.model_validate(self.status)
        except ValidationError as error:
            log.warning("ignoring a status that cannot be read", name=self.metadata.name, error=str(error))
            return model()


def wishes_changed(old: Stored | None, new: Stored | None) -> bool:
    """The spec or the annotations: what people write, as opposed to our own status."""
    before, after = (
        each and (each.metadata.uid, each.metadata.generation, each.metadata.annotations)
        for each in (old, new)
    )
    return before != after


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
