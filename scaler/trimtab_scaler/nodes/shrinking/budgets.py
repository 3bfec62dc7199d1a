"""PodDisruptionBudgets, and a ledger of what the drains under way will take from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from trimtab_core.kube.labels import fixed_labels
from trimtab_core.kube.objects import Key, key_of
from trimtab_core.selectors import Selector
from trimtab_scaler.nodes.objects import DisruptionBudget, PlacedPod


def title(budget: DisruptionBudget) -> str:
    return f"the PodDisruptionBudget {budget.metadata.namespace}/{budget.metadata.name}"


def allowance(budget: DisruptionBudget) -> int:
    is_current = budget.status.observed_generation >= budget.metadata.generation
    return budget.status.disruptions_allowed if is_current else 0


def could_allow(budget: DisruptionBudget, extra_pods: int) -> bool:
    """Whether it would let one pod go, were all of them healthy."""
    spec, status = budget.spec, budget.status
    expected = status.expected_pods + extra_pods

    def resolve(amount: int | str) -> int:
        return (
            amount if isinstance(amount, int) else math.ceil(int(amount.removesuffix("%")) * expected / 100)
        )

    if status.disruptions_allowed > 0:
        return True
    if spec.max_unavailable is not None:
        return resolve(spec.max_unavailable) > 0 and expected > 0
    return spec.min_available is not None and expected > resolve(spec.min_available)


def spends(pod: PlacedPod, budget: DisruptionBudget) -> bool:
    """Whether evicting the pod takes from the allowance, by the API server's rules."""
    if not pod.is_alive or pod.status.phase == "Pending":
        return False
    status = budget.status
    lets_unhealthy_go = (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0
    )
    return pod.is_ready or not lets_unhealthy_go


class Budgets:
    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self._index: dict[Hashable, list[tuple[Selector, DisruptionBudget]]] = defaultdict(list)
        """Each is under the least shared label that its selector fixes, or else under its namespace."""
        self._namespaces: set[str] = set()
        for budget in budgets:
            if budget.spec.selector is not None:
                selector, namespace = budget.spec.selector.selector(), budget.metadata.namespace
                fixed = [(namespace, *label) for label in fixed_labels(selector)]
                entry = min(fixed, key=lambda each: len(self._index[each]), default=namespace)
                self._index[entry].append((selector, budget))
                self._namespaces.add(namespace)
        self._covering: dict[Hashable, Sequence[DisruptionBudget]] = {}
        self._claimed: Counter[Key] = Counter()
        self._spent: Counter[Key] = Counter()

    def covering(self, pod: PlacedPod) -> Sequence[DisruptionBudget]:
        namespace, labels = pod.metadata.namespace, pod.metadata.labels
        if namespace not in self._namespaces:
            return ()
        key = namespace, *labels.items()
        if key not in self._covering:
            entries = (namespace, *((namespace, *label) for label in labels.items()))
            candidates = (each for entry in entries for each in self._index.get(entry, ()))
            matching = (budget for selector, budget in candidates if selector.matches(labels))
            self._covering[key] = sorted(matching, key=key_of)
        return self._covering[key]

    def claim(self, pods: Iterable[PlacedPod]) -> None:
        """For a drain that has yet to evict these."""
        self._claimed.update(key_of(budget) for pod in pods for budget in self._charged(pod))

    def exhausted(self, pods: Iterable[PlacedPod]) -> DisruptionBudget | None:
        """One that has nothing left for a further drain."""
        budgets = (budget for pod in pods for budget in self._charged(pod))
        return next(
            (budget for budget in budgets if allowance(budget) <= self._claimed[key_of(budget)]), None
        )

    def spend(self, pod: PlacedPod) -> DisruptionBudget | None:
        """Books an eviction in this pass, or gives the budget that forbids it."""
        for budget in self._charged(pod):
            if allowance(budget) <= self._spent[key_of(budget)]:
                return budget
            self._spent[key_of(budget)] += 1
        return None

    def _charged(self, pod: PlacedPod) -> list[DisruptionBudget]:
        return [budget for budget in self.covering(pod) if spends(pod, budget)]
