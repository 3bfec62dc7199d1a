import msgspec
import pytest

from tests.harness.fitting import MI, container, spec
from trimtab_scaler.fitting.fit import Wish, fit, wish_for, wish_in_force
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.resources.pause import PAUSED, PAUSED_UNTIL, RELEASED
from trimtab_scaler.resources.sizer import SizerSpec
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.usage import Recommendation

TARGET = {"targetRef": {"kind": "Deployment", "name": "web"}}
NEED = Recommendation(500, 400 * MI, oom_killed_at=256 * MI)
BOTH = {"cpu": 500, "memory": 400 * MI}
BOUNDS = {
    "none": ([], {}, BOTH, ""),
    "a minimum": ([{"name": "*", "minAllowed": {"cpu": 1}}], {}, BOTH | {"cpu": 1000}, "1 by minAllowed"),
    "a maximum": (
        [{"name": "app", "maxAllowed": {"memory": "300Mi"}}],
        {},
        BOTH | {"memory": 300 * MI},
        "by maxAllowed",
    ),
    "whole bytes": (
        [{"name": "app", "maxAllowed": {"memory": "0.3Gi"}}],
        {},
        BOTH | {"memory": 322122547_000},
        "by maxAllowed",
    ),
    "a maximum at the kill": (
        [{"name": "app", "maxAllowed": {"memory": "256Mi"}}],
        {},
        {"cpu": 500},
        "OOM-killed at 256Mi",
    ),
    "its own entry outranks the star": ([{"name": "*", "resources": []}, {"name": "app"}], {}, BOTH, ""),
    "one resource": ([{"name": "app", "resources": ["cpu"]}], {}, {"cpu": 500}, "memory is left alone"),
    "no resource": ([{"name": "app", "resources": []}], {}, None, "cpu is left alone"),
    "claimed": (
        [],
        {"cpu": "an HPA divides by it"},
        {"memory": 400 * MI},
        "cpu is left alone: an HPA divides",
    ),
}


@pytest.mark.parametrize(("policies", "claimed", "target", "note"), BOUNDS.values(), ids=BOUNDS)
def test_bounds(policies, claimed, target, note):
    sizer = SizerSpec.model_validate(TARGET | {"containers": policies})
    wish = wish_for(sizer, {"app": NEED}, lambda _: claimed)
    assert (wish.targets.get("app"), wish.oom_killed_at) == (target, {"app": 256 * MI})
    said = "; ".join(note.text for note in fit(spec(container(cpu="2")), wish, Room()).notes)
    assert note in said if note else not said


def test_a_minimum_is_no_guess_at_a_size():
    sizer = SizerSpec.model_validate(TARGET | {"containers": [{"name": "*", "minAllowed": {"cpu": 1}}]})
    assert not wish_for(sizer, {"app": Recommendation()}).targets


def stored(
    mode="Initial", applying="True", generation=2, cpu="250m", history=86_400, sized_for="Limits", **metadata
):
    condition = {
        "type": "Applying",
        "status": applying,
        "reason": "Any",
        "observedGeneration": 2,
        "lastTransitionTime": "2030-01-01T00:00:00Z",
    }
    containers = [
        {"name": "app", "target": {"cpu": cpu}, "oomKilledAt": "1Mi", "historySeconds": history},
        {"name": "other"},
    ]
    written = {
        "metadata": {"generation": generation, **metadata},
        "spec": TARGET | {"mode": mode, "qosClass": "Burstable"},
        "status": {"sizedFor": sized_for, "containers": containers, "conditions": [condition]},
    }
    return msgspec.convert(written, Stored)


@pytest.mark.parametrize("mode", ["Initial", "InPlace"])
def test_the_wish_in_force_is_the_statuss_target(mode):
    assert wish_in_force(stored(mode)) == Wish({"app": {"cpu": 250}}, "Burstable", {"app": MI}, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"mode": "Recommend"},
        {"mode": "Unheard of"},
        {"applying": "False"},
        {"generation": 3},
        {"annotations": {PAUSED: "true"}},
        {"annotations": {RELEASED: "true"}},
        {"deletionTimestamp": "2030-01-01T00:00:00Z"},
    ],
    ids=str,
)
def test_no_wish_is_in_force(fields):
    assert wish_in_force(stored(**fields)) is None


def test_admission_knows_what_the_sizes_are_not_good_for():
    wish = wish_in_force(stored(history=3600, sized_for="Requests"))
    assert (wish.suits_limits, wish.unmeasured) == (False, {"app"})


def test_a_pause_runs_out():
    paused = stored(annotations={PAUSED: "true", PAUSED_UNTIL: "1970-01-01T00:01:00Z"})
    assert [wish_in_force(paused, now) is None for now in (59, 60)] == [True, False]


@pytest.mark.parametrize("cpu", ["much", "0", "-1", "1e99"])
def test_a_target_that_makes_no_sense_is_left_out(cpu):
    assert not wish_in_force(stored(cpu=cpu)).targets
