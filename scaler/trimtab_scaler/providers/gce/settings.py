"""What people write under `nodes.providers.gce`."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from trimtab_core.documents import Model
from trimtab_scaler.providers.gce.names import NAME, PROJECT, REGION, ZONE


def _like(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _origin(text: str) -> str:
    url = URL(text)
    private = url.scheme == "https" or (
        url.scheme == "http" and url.host in ("127.0.0.1", "::1", "localhost")
    )
    if not (private and url.host) or url.user or url.password or url.path_qs != "/":
        raise ValueError("write https:// and a host, with no path. Access tokens are sent there")
    return str(url.origin())


class Prefix(Model):
    name_prefix: Annotated[
        str,
        _like("[a-z][-a-z0-9]{0,61}", "write how the groups' names start, as plain text such as workers-"),
    ]
    """Plain text, not a regular expression."""
    min_size: int = Field(0, ge=0)
    """For each group."""
    max_size: int = Field(ge=1)
    """For each group."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError("maxSize must be at least minSize")
        return self


class Settings(Model):
    project: Annotated[str, _like(PROJECT, "write the project's ID, such as shop-prod")]
    """The project's ID."""
    location: Annotated[
        str, _like(f"{REGION}|{ZONE}", "write a region or a zone, such as europe-west1 or europe-west1-b")
    ]
    """A zone, or a region with all its zones. With `cluster`, the cluster's own location."""
    cluster: Annotated[str, _like(NAME, "write the GKE cluster's name alone, such as prod")] | None = None
    """A GKE cluster, whose node pools' groups are all discovered."""
    discover: tuple[Prefix, ...] = ()
    """Groups by how their names start. The first entry that matches counts."""
    compute_endpoint: Annotated[str, AfterValidator(_origin)] = "https://compute.googleapis.com"
    """For private access."""
    container_endpoint: Annotated[str, AfterValidator(_origin)] = "https://container.googleapis.com"
    """For private access."""

    def prefix_of(self, name: str) -> Prefix | None:
        """The first that matches. As in Cluster Autoscaler, a name must be longer than its prefix."""
        return next((prefix for prefix in self.discover if name[:-1].startswith(prefix.name_prefix)), None)
