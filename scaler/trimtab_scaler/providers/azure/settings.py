"""What people write under `nodes.providers.azure`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from yarl import URL

from trimtab_core.documents import Model


def is_resource_name(text: str) -> bool:
    """Names go into paths and filters, where a slash, a quote or `..` would mean something else."""
    return re.fullmatch(r"[\w().-]{1,90}", text) is not None and not text.endswith(".")


def _name(text: str) -> str:
    if not is_resource_name(text):
        raise ValueError("expected a name alone, not a resource ID. Use letters, digits and _().-")
    return text


def _endpoint(text: str) -> str:
    url = URL(text)
    if url.scheme != "https" or not url.host or url.user or url.password or url.path_qs not in ("", "/"):
        raise ValueError("expected https:// and a host, such as https://management.usgovcloudapi.net")
    return str(url.origin())


_Name = Annotated[str, AfterValidator(_name)]


class AksCluster(Model):
    resource_group: _Name
    """The cluster's own resource group, not that of its nodes."""
    name: _Name


class Settings(Model):
    subscription_id: _Name
    """The one that holds the scale sets."""
    resource_group: _Name
    """Where the scale sets are. On AKS, the node resource group."""
    cluster_name: str | None = Field(None, min_length=1)
    """Discover the sets that carry Cluster Autoscaler's usual two tags for this name."""
    discovery_tags: dict[str, str] = {}
    """Discover by all of these instead. An empty value matches any."""
    aks: AksCluster | None = None
    """The AKS cluster, if the scale sets are its node pools."""
    credential: Literal["WorkloadIdentity", "ManagedIdentity", "ServicePrincipal"] = "WorkloadIdentity"
    """How to sign in."""
    endpoint: Annotated[str, AfterValidator(_endpoint)] = "https://management.azure.com"
    """Resource Manager, for another Azure cloud."""
    ca_file: Path | None = None
    """The authority to trust. The default is the system's."""

    def wanted_tags(self) -> dict[str, str]:
        if self.discovery_tags or not self.cluster_name:
            return self.discovery_tags
        return {"cluster-autoscaler-enabled": "true", "cluster-autoscaler-name": self.cluster_name}
