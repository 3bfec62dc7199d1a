"""The `admission` section of the settings."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from trimtab_core.documents import Duration, Model
from trimtab_core.documents.forms import ObjectName, OptionalObjectName, RoleName, ServiceName


class AdmissionSettings(Model):
    service: ServiceName = ""
    """The Service in front of the webhook, in trimtab's namespace. Without one, there is no webhook."""
    port: int = Field(443, ge=1, le=65535)
    """That Service's port."""
    listen_port: int = Field(9443, ge=1, le=65535)
    """The process's port."""
    name: ObjectName = "trimtab-sizing"
    """Of the MutatingWebhookConfiguration."""
    owner: RoleName = ""
    """A ClusterRole that owns what trimtab creates, so that it all goes with that role."""
    authority_secret: OptionalObjectName = ""
    """The Secret in which trimtab keeps a certificate authority of its own."""
    cert_file: Path | None = None
    """A certificate for `SERVICE.NAMESPACE.svc`, in place of `authoritySecret`."""
    key_file: Path | None = None
    """Its key."""
    ca_file: Path | None = None
    """The authority that signed it."""
    overlap: Annotated[Duration, Field(ge=1, le=86400)] = 600
    """How long a former authority stays in the `caBundle` beside the new one."""

    @model_validator(mode="after")
    def _has_one_certificate(self) -> Self:
        files = self.cert_file, self.key_file, self.ca_file
        if self.service and (any(files) if self.authority_secret else not all(files)):
            raise ValueError(
                "set either authoritySecret, for trimtab's own certificate authority, or all of certFile, "
                "keyFile and caFile"
            )
        return self
