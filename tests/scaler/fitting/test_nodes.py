import random

from tests.harness.fitting import container, node, spec
from trimtab_scaler.fitting.nodes import Nodes, capacity_of

TAINT = {"key": "gpu", "effect": "NoSchedule"}
PODS = [
    (spec(container(), nodeSelector=selector, tolerations=tolerations), selector, bool(tolerations))
    for selector in ({}, {"pool": "a"}, {"pool": "b"})
    for tolerations in ([], [{"operator": "Exists"}])
]


def largest(nodes, selector, tolerates):
    sizes = {
        capacity_of(each)
        for each in nodes
        if selector.items() <= each.metadata.labels.items() and (tolerates or not each.spec.taints)
    }
    return {a for a in sizes if not any(a != b and b.cpu >= a.cpu and b.memory >= a.memory for b in sizes)}


def test_kept_answers_follow_every_change_to_the_nodes():
    draw, nodes, present = random.Random(1), Nodes(), {}
    for _ in range(400):
        name = draw.choice("uvwxyz")
        old = present.pop(name, None)
        if draw.random() < 0.8:
            present[name] = node(
                draw.choice("124"),
                f"{draw.choice('124')}Gi",
                name=name,
                labels={"pool": draw.choice("ab")},
                taints=draw.choice([[], [TAINT]]),
            )
        nodes.note_change(old, present.get(name))
        assert nodes.get(name) is present.get(name)
        for pod, selector, tolerates in PODS:
            assert nodes.largest_for(pod) == largest(present.values(), selector, tolerates)
