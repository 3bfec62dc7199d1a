"""What a release covers, and in what order."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.commands.parameters import Kind, Scope, Target
from trimtab.operating.releasing.api_services import advise_on_api_services
from trimtab.operating.releasing.groups import release_groups
from trimtab.operating.releasing.ledger import Ledger
from trimtab.operating.releasing.owners import mark_owners
from trimtab.operating.releasing.sizers import release_sizers
from trimtab.operating.releasing.webhook import remove_webhooks
from trimtab.operating.releasing.workloads import release_autoscalers
from trimtab.operating.store import Store, Stores
from trimtab.output import remark
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.objects import Key
from trimtab_scaler.resources.stored import Stored


async def release_targets(
    stores: Stores, scope: Scope, targets: Sequence[Target], *, dry_run: bool, form: str | None
) -> None:
    """No targets stand for `--all`."""
    ledger = Ledger(scope, dry_run)
    if targets:
        await _release_some(stores, ledger, targets)
    elif scope.namespace is not None:
        await _release_some(stores, ledger, [Target(Kind.AUTOSCALER), Target(Kind.SIZER)], is_implied=True)
    elif stores.namespace in ("", "default"):
        await _release_cluster(replace(stores, namespace=""), ledger)
    else:  # whoever works in one namespace may expect kubectl's meaning of --all
        raise TrimtabError(
            f"nothing was released. --all covers the whole cluster, but your context is in "
            f"{stores.namespace}. Add -A for the cluster, or -n {stores.namespace} for its workloads"
        )
    ledger.print(form)
    if not targets and scope.namespace is not None:
        remark("Node groups and APIServices were left as they are. `trimtab release --all -A` covers those.")
    ledger.require_success()


async def _release_some(
    stores: Stores, ledger: Ledger, targets: Sequence[Target], *, is_implied: bool = False
) -> None:
    chosen, missing = await stores.choose(targets)
    with_webhook = not stores.namespace and Target(Kind.SIZER) in targets
    if not chosen and not with_webhook:
        raise TrimtabError(f"nothing was released. {missing}")
    if missing and not is_implied:
        remark(missing)
    groups, autoscalers, sizers = (
        [stored for store, stored in chosen if store.resource.kind == kind]
        for kind in (Kind.NODE_GROUP, Kind.AUTOSCALER, Kind.SIZER)
    )
    are_all = Target(Kind.NODE_GROUP) in targets
    surged = await release_groups(stores, ledger, groups, are_all=are_all) if groups else set()
    await release_autoscalers(stores, ledger, autoscalers, surged)
    await release_sizers(stores, ledger, sizers)
    if with_webhook:
        await remove_webhooks(stores, ledger)


async def _release_cluster(stores: Stores, ledger: Ledger) -> None:
    """Groups go before Autoscalers, so that a running leader can take back its drains' spare replicas."""
    surged = set[Key]()
    if (groups := await _all_of(stores.of(Kind.NODE_GROUP), ledger)) is not None:
        surged = await release_groups(stores, ledger, groups, are_all=True)
    if autoscalers := await _all_of(stores.of(Kind.AUTOSCALER), ledger):
        await release_autoscalers(stores, ledger, autoscalers, surged)
    if sizers := await _all_of(stores.of(Kind.SIZER), ledger):
        await release_sizers(stores, ledger, sizers)
    await mark_owners(stores, ledger, await remove_webhooks(stores, ledger))
    await advise_on_api_services(stores.kube, ledger)


async def _all_of(store: Store, ledger: Ledger) -> list[Stored] | None:
    """None if they cannot be known."""
    with ledger.open(store.resource).attempt("list them"):
        try:
            return await store.find()
        except KubeError as error:
            if error.code != 404:  # the adapter alone needs no CRD
                raise
            return []
    return None
