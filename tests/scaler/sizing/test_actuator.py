"""A budget's consent to a restart, from the real eviction API."""

import pytest
from msgspec import structs

from tests.harness.services import eventually
from trimtab.sandbox.manifests import workload
from trimtab_core.kube.eviction import NotYet
from trimtab_core.kube.writer import Writer
from trimtab_core.selectors import Selector
from trimtab_scaler.sizing.actuator import Actuator


async def test_restarts_take_turns_across_leaders_and_a_conflict_is_no_consent(
    sandbox, admin, namespace, clock
):
    await admin.apply(workload(namespace, "web", 2))
    pod, other = await eventually(
        lambda: sandbox.pods.select(namespace, Selector()), lambda pods: sum(p.is_ready for p in pods) == 2
    )
    actuator, sizer = Actuator(Writer(admin.kube, lambda: True), None, clock, 60), (namespace, "web")
    actuator.take_over()
    with pytest.raises(NotYet, match="the last leader"):
        await actuator.ask_budget(sizer, pod, restarts=True)
    clock.time += 60
    await actuator.ask_budget(sizer, pod, restarts=True)
    with pytest.raises(NotYet, match="has just restarted"):  # whatever the wall clock says of the first
        await actuator.ask_budget(sizer, other, restarts=True)

    earlier = structs.replace(pod, metadata=structs.replace(pod.metadata, uid="an earlier pod's"))
    with pytest.raises(NotYet, match="has just changed"):
        await actuator.ask_budget(sizer, earlier, restarts=True)
