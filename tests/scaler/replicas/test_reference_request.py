"""A Utilization target that divides by a stated figure, and not by what the pods request."""

from unittest.mock import AsyncMock, Mock

import pytest

from tests.harness.decisions import FREE, NOW, SETTLED, observed, pod, reading, spec
from tests.harness.specs import resource_metric
from trimtab_core.selectors import Selector
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.demand import demand_for
from trimtab_scaler.replicas.reader import Workload


def decision(metric, request, *used):
    containers = [{"name": "app", "resources": {"requests": {"cpu": request} if request else {}}}]
    pods = [pod(n, containers=containers) for n in range(len(used))]
    return decide(spec(metric, behavior=FREE), observed(len(used), reading(*used), pods=pods), SETTLED, NOW)


COUNTS = {
    "without it, a smaller request adds pods": (None, "600m", [0.5] * 4, 7),
    "with it, none": ("1", "600m", [0.5] * 4, 4),
    "a larger request removes none": ("1", "4", [0.5] * 4, 4),
    "no request is needed": ("1", None, [0.5] * 4, 4),
    "load still moves the count": ("1", "600m", [1] * 4, 8),
    "a pod with no sample stands in at the reference": ("1", "100m", [0.1, 0.1, 0.1, None], 3),
}


@pytest.mark.parametrize("container", [None, "app"])
@pytest.mark.parametrize(("reference", "requested", "used", "count"), COUNTS.values(), ids=COUNTS)
def test_the_count(container, reference, requested, used, count):
    metric = resource_metric("cpu", container, percent=50, of=reference)
    assert decision(metric, requested, *used).desired == count


@pytest.mark.parametrize(
    ("resource", "reference", "used", "words"),
    [
        ("cpu", "1", 0.5, "1 core"),
        ("cpu", 2, 1, "2 cores"),
        ("cpu", 0.5, 0.25, "0.5 cores"),
        ("memory", "1Gi", 2**29, "1Gi"),
    ],
)
def test_the_reason_names_it(resource, reference, used, words):
    made = decision(resource_metric(resource, percent=50, of=reference), None, used)
    assert wording.cause(made) == f"{resource} is 50% against a target of 50% of {words} and proposes 1"


@pytest.mark.parametrize("given", [None, 8.0])
async def test_demand_needs_no_pod_and_takes_no_other_request(given):
    scaler, rules = (
        spec(resource_metric(percent=50, of="2")),
        Mock(history_query=AsyncMock(return_value="cpu")),
    )
    workload = Workload("shop", Selector(), [])
    demand = await demand_for(
        scaler.metrics[0], scaler.scale_target_ref, workload, None, rules, request=given
    )
    assert demand.per_pod == 1
