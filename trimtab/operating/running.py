"""Running one command against the cluster."""

from collections.abc import Awaitable, Callable

from trimtab.commands.parameters import Scope
from trimtab.operating.store import Stores
from trimtab.output import plain
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.logs import configure_logging
from trimtab_core.tasks import run_until_signalled


def operate(scope: Scope, work: Callable[[Stores], Awaitable[None]]) -> None:
    configure_logging("error")
    cluster, clock = find_cluster(scope.kubeconfig, scope.context), Clock()
    namespace = "" if scope.all_namespaces else scope.namespace or cluster.namespace

    async def main() -> None:
        async with connect(cluster, clock) as kube:
            await work(Stores(kube, clock, namespace))

    try:
        interrupted = run_until_signalled(main())
    except TrimtabError as error:
        raise TrimtabError(plain(str(error))) from None  # it may quote the server
    if interrupted:
        raise SystemExit(130)
