"""Memory while every pod is replaced, over and over."""

import time

from benchmarks.etcd import for_each
from benchmarks.measuring import Scoreboard, family_mib
from benchmarks.scale.cluster import Cluster
from benchmarks.scale.service import CONTROLLERS, Trimtab, serving
from benchmarks.scale.traffic import hpa_requests

_ROUNDS = 2
_LEAST_SECONDS = 80
"""The batcher remembers a caller, and so its pods' names, for 75."""
_BYTES_A_POD = 1024
"""Well under what it takes to hold one."""


async def run(board: Scoreboard, cluster: Cluster) -> None:
    """The first rounds let the allocators and Prometheus's windows fill."""
    async with serving(cluster, *CONTROLLERS) as trimtab, hpa_requests(cluster):
        before, warm_up = await _mib_after_rounds(cluster, trimtab), cluster.replaced
        after = await _mib_after_rounds(cluster, trimtab)
    board.floor("churn_pods", cluster.replaced, at_least=2 * _ROUNDS * cluster.pods)
    board.bound("churn_missized_pods", cluster.missized, under=1)
    for name in CONTROLLERS:
        board.bound(f"churn_{name}_mib", after[name], under=None)
        kept = (after[name] - before[name]) * 2**20 / (cluster.replaced - warm_up)
        board.bound(f"churn_{name}_bytes_a_pod", kept, under=_BYTES_A_POD)


async def _mib_after_rounds(cluster: Cluster, trimtab: Trimtab) -> dict[str, float]:
    end, least = time.monotonic() + _LEAST_SECONDS, cluster.replaced + _ROUNDS * cluster.pods
    while time.monotonic() < end or cluster.replaced < least:
        await for_each(range(cluster.pods), lambda _: cluster.replace_a_pod())
    return {name: family_mib(service.process, peak=False) for name, service in trimtab.services.items()}
