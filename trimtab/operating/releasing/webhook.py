"""Removing the admission webhook. The service makes it anew once its owner is resumed."""

from trimtab.operating.releasing.ledger import Advice, Ledger
from trimtab.operating.releasing.marking import mark
from trimtab.operating.releasing.owners import FOR_WEBHOOK, cluster_roles
from trimtab.operating.store import Stores
from trimtab.registration.webhook_plan import CONFIGURATIONS, Configuration
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.objects import Metadata
from trimtab_scaler.resources.pause import is_released


class _Owned(Configuration, frozen=True):
    metadata: Metadata


async def remove_webhooks(stores: Stores, ledger: Ledger) -> set[str]:
    """Gives the names of the ClusterRoles that owned them."""
    owners = set[str]()
    with ledger.open(CONFIGURATIONS).attempt("list them"):
        for configuration in await list_objects(stores.kube, CONFIGURATIONS.path(), _Owned, {}):
            if configuration.webhook:
                owners |= await _remove(stores, ledger, configuration.metadata)
    return owners


async def _remove(stores: Stores, ledger: Ledger, metadata: Metadata) -> set[str]:
    roles, owners = cluster_roles(stores), set[str]()
    names = [owner.name for owner in metadata.owner_references if owner.kind == roles.resource.kind]
    for name in names:
        with ledger.open(roles.resource, name=name).attempt("stop trimtab from registering its webhook"):
            role = await roles.get("", name)
            # A mark that is there may be for the APIServices too.
            if is_released(role.metadata.annotations) or await mark(roles, ledger, role, FOR_WEBHOOK):
                owners.add(name)
    entry = ledger.open(CONFIGURATIONS, name=metadata.name)
    with entry.attempt("delete it"):
        try:
            if not ledger.dry_run:
                await stores.kube.send(Request("DELETE", CONFIGURATIONS.path(name=metadata.name)))
        except KubeError as error:
            if error.code != 404:
                raise
        entry.done.append("deleted")
        if not names:
            entry.advice.append(
                Advice(
                    "It has no owner, so a running trimtab makes it again. That passes over released Sizers."
                )
            )
    return owners
