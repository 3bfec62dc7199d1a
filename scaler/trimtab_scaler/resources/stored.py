"""Our own objects as the API server holds them."""

from typing import Any, TypeVar

import structlog
from pydantic import ValidationError

from trimtab_core.documents import Document, validate
from trimtab_core.kube.objects import AnnotatedMetadata, Slim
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
