"""The mark on trimtab's ClusterRoles that stops it from registering APIServices, or its webhook."""

from collections.abc import Collection, Mapping, Sequence

from trimtab.commands.parameters import Kind, Target
from trimtab.operating.releasing.ledger import Ledger
from trimtab.operating.releasing.marking import mark
from trimtab.operating.store import Store, Stores
from trimtab.output import say
from trimtab.registration.apis import LABELS, NAME_LABEL, PREVIOUS_SPEC, RELEASED
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.resources import API_SERVICES, CLUSTER_ROLES
from trimtab_scaler.resources.stored import Stored

FOR_WEBHOOK = "webhook"
"""The mark's value on a role that owns only the webhook, which can be resumed without the APIServices."""
_COMPONENT_LABEL = "app.kubernetes.io/component"
_AGGREGATE_LABEL = "rbac.authorization.k8s.io/aggregate-to-"


def is_trimtabs(stored: Stored) -> bool:
    return stored.metadata.labels.get(NAME_LABEL) == LABELS[NAME_LABEL]


def may_be_owner(labels: Mapping[str, str]) -> bool:
    """Not the chart's roles for people, or for Deployments with no adapter. The mark stops nothing there."""
    return (
        LABELS.items() <= labels.items()
        and labels.get(_COMPONENT_LABEL) not in ("nodes", "proportional")
        and not any(key.startswith(_AGGREGATE_LABEL) for key in labels)
    )


async def mark_owners(stores: Stores, ledger: Ledger, of_webhook: Collection[str]) -> None:
    """Only the service's settings name the owner, and it may own nothing yet. So this marks each that may be
    it, as well as each that is seen to own."""
    roles = cluster_roles(stores)
    with ledger.open(CLUSTER_ROLES).attempt("stop trimtab from registering APIServices"):
        owners = {
            owner.uid
            for service in await Store(stores.kube, stores.clock, API_SERVICES, "").find()
            if is_trimtabs(service) or PREVIOUS_SPEC in service.metadata.annotations
            for owner in service.metadata.owner_references
        }
        for role in await roles.find():
            is_marked = role.metadata.name in of_webhook or _is_for_webhook(role)
            if role.metadata.uid in owners or (may_be_owner(role.metadata.labels) and not is_marked):
                await mark(roles, ledger, role)


async def unmark_owners(stores: Stores, targets: Sequence[Target]) -> bool:
    """All of them go with the cluster's Autoscalers, and the webhook's with its Sizers. Whether any did."""
    if Target(Kind.AUTOSCALER) in targets:
        marked = await _marked(stores)
    else:
        marked = list(filter(_is_for_webhook, await _marked(stores))) if Target(Kind.SIZER) in targets else []
    roles = cluster_roles(stores)
    for role in marked:
        await roles.annotate(role, {RELEASED: None})
        say(f"{roles.title(role)} resumed")
    return bool(marked)


async def is_webhook_released(stores: Stores) -> bool:
    return any(map(_is_for_webhook, await _marked(stores)))


def cluster_roles(stores: Stores) -> Store:
    return Store(stores.kube, stores.clock, CLUSTER_ROLES, "")


def _is_for_webhook(role: Stored) -> bool:
    return role.metadata.annotations.get(RELEASED) == FOR_WEBHOOK


async def _marked(stores: Stores) -> list[Stored]:
    try:
        return [role for role in await cluster_roles(stores).find() if RELEASED in role.metadata.annotations]
    except KubeError as error:
        if error.code != 403:  # whoever may only end pauses has released no ClusterRole
            raise
        return []
