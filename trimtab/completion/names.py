"""Names to complete. A person is waiting at a prompt, so any failure gives none, soon and in silence."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trimtab.commands.parameters import Scope
from trimtab_core.clock import Clock
from trimtab_core.documents import load_one
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.kube.objects import Named
from trimtab_core.kube.resources import HPAS, NAMESPACES, NODES, PODS
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.node_group import NODE_GROUPS
from trimtab_scaler.resources.sizer import SIZERS

_PATIENCE_SECONDS = 2
_RESOURCES = {each.kind: each for each in (AUTOSCALERS, HPAS, SIZERS, NODE_GROUPS, NODES, PODS, NAMESPACES)}


def object_names(scope: Scope, kinds: Iterable[str]) -> set[str]:
    names = set[str]()

    async def ask() -> None:
        cluster = find_cluster(scope.kubeconfig, scope.context)
        namespace = "" if scope.all_namespaces else scope.namespace or cluster.namespace
        async with asyncio.timeout(_PATIENCE_SECONDS), connect(cluster, Clock()) as kube:
            for kind in kinds:
                with suppress(TrimtabError):  # a cluster with HPAs may have no CRDs
                    found = await list_objects(kube, _RESOURCES[kind].path(namespace), Named, {})
                    names.update(each.metadata.name for each in found)

    with suppress(TrimtabError, TimeoutError):
        asyncio.run(ask())
    return names


def context_names(scope: Scope) -> set[str]:
    listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    names = set()
    for path in [scope.kubeconfig] if scope.kubeconfig else map(Path, listed):
        with suppress(TrimtabError, LookupError, TypeError, RuntimeError):
            names |= {str(context["name"]) for context in load_one(path.expanduser()).value["contexts"]}
    return names
