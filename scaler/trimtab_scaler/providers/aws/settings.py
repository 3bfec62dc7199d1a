"""What people write under `nodes.providers.aws`."""

from typing import Annotated

from pydantic import Field

from trimtab_core.documents import Model
from trimtab_core.documents.forms import form

_Region = Annotated[str, *form(r"^[a-z0-9]+(-[a-z0-9]+)*$", "a region", "Write one such as eu-west-1")]


class Settings(Model):
    region: _Region | None = None
    """The default is `AWS_REGION`, then the SDK's own."""
    cluster_name: str | None = Field(None, min_length=1, max_length=100)
    """Discover the groups that carry Cluster Autoscaler's two tags for this name."""
    discovery_tags: dict[str, str] = {}
    """Tags that a discovered group must have, in place of Cluster Autoscaler's two. "" matches any value."""
    max_pods: int | None = Field(None, ge=1)
    """For clusters where a node's network interfaces are not what limits its pods."""
    allow_zone_rebalancing: bool = False
    """Remove nodes even where AWS may then end others to balance its zones."""

    def wanted_tags(self) -> dict[str, str]:
        if self.discovery_tags or not self.cluster_name:
            return self.discovery_tags
        return {f"k8s.io/cluster-autoscaler/{name}": "" for name in ("enabled", self.cluster_name)}
