"""What goes under `nodes.providers.clusterapi`."""

from pathlib import Path

from pydantic import field_validator

from trimtab_core.documents import Model
from trimtab_core.documents.forms import NamespaceName
from trimtab_core.selectors import SelectorError, parse_selector


class Settings(Model):
    kubeconfig: Path | None = None
    """For the management cluster. The default is the cluster that trimtab scales."""
    context: str | None = None
    """In that kubeconfig."""
    namespace: NamespaceName = ""
    """Groups in other namespaces are neither discovered nor touched."""
    cluster_name: str = ""
    """Groups of other Clusters are neither discovered nor touched."""
    labels: str = ""
    """A label selector that narrows discovery."""
    default_architecture: str = "amd64"
    """For a group whose infrastructure template and annotations name none."""
    shrinkable_pools: tuple[str, ...] = ()
    """The infrastructure kinds of MachinePool that are known to end annotated Machines first."""

    @field_validator("labels")
    @classmethod
    def _is_a_selector(cls, text: str) -> str:
        try:
            return str(parse_selector(text))
        except SelectorError as error:
            raise ValueError(str(error)) from None
