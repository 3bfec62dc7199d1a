"""The parts of a pod's spec that choose among nodes."""

from trimtab_core.kube.objects import Slim
from trimtab_core.selectors import Operator, Requirement, Selector

REMOVING_TAINT = "trimtab.dev/removing"
PASSING_TAINTS = (
    "trimtab.dev/unneeded",
    REMOVING_TAINT,
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cilium.io/agent-not-ready",
    *(f"{kind}-taint.cluster-autoscaler.kubernetes.io/" for kind in ("startup", "ignore", "status")),
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
)
"""How the keys begin of taints that come and go, and so say nothing of what a node is for."""


class Taint(Slim, frozen=True, omit_defaults=True):
    key: str
    effect: str
    value: str = ""
    time_added: str | None = None


class Toleration(Slim, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )


class Expression(Slim, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def requirement(self) -> Requirement:
        try:
            return Requirement(self.key, Operator(self.operator), self.values)
        except ValueError:  # an operator from a later Kubernetes matches nothing
            return Requirement(self.key, Operator.IN)


class LabelSelector(Slim, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def selector(self) -> Selector:
        exact = [Requirement(key, Operator.IN, (value,)) for key, value in self.match_labels.items()]
        return Selector.of([*exact, *(expression.requirement() for expression in self.match_expressions)])


class NodeTerm(Slim, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeTerms(Slim, frozen=True):
    """Any one of the terms must hold."""

    node_selector_terms: tuple[NodeTerm, ...] = ()


class PodTerm(Slim, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class NodeAffinity(Slim, frozen=True, rename={"required": "requiredDuringSchedulingIgnoredDuringExecution"}):
    required: NodeTerms | None = None
