"""Inputs for the replica decision."""

import msgspec

from tests.harness.specs import (
    policy,
    scaler_spec,
)
from trimtab_core.kube.pods import Pod
from trimtab_core.times import format_time
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Observation, Reading, Sample
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

NOW = 1_800_000_000
SETTLED = Memory(proposed_at={})
FREE = {"scaleUp": {"policies": [policy("Pods", 1000, 15)]}, "scaleDown": {"stabilizationWindowSeconds": 0}}
FAILED = Reading(problem="the query gave no data")


def spec(*metrics, **fields):
    return AutoscalerSpec.model_validate(scaler_spec(*metrics, **fields))


def pod(name, phase="Running", ready=True, age=3600, ready_for=3000, deleted=False, **pod_spec):
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": format_time(NOW - ready_for)}
    written = {
        "metadata": {"name": str(name), "deletionTimestamp": format_time(NOW) if deleted else None},
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "100"}}}], **pod_spec},
        "status": {"phase": phase, "startTime": format_time(NOW - age), "conditions": [condition]},
    }
    return msgspec.convert(written, Pod)


def reading(*values, problem=""):
    """Pods request 100 CPUs, so a value is also a percentage. None stands for no sample."""
    samples = {str(n): Sample(round(v * 1000), NOW, 60) for n, v in enumerate(values) if v is not None}
    return Reading(samples, problem)


def observed(current, *readings, pods=None, running=None):
    pods = [pod(n) for n in range(current)] if pods is None else pods
    return Observation(current, current if running is None else running, pods, readings)
