import base64
import json

import msgspec
import pytest

from trimtab.registration.apis import LABELS, PREVIOUS_SPEC, versions_of
from trimtab.registration.plan import ApiService, Wishes, plan
from trimtab.registration.rotation import Rotation
from trimtab_core.certificates import new_authority

AUTHORITY = new_authority("test").certificate_pem
OURS = {
    "service": {"namespace": "trimtab", "name": "trimtab", "port": 443},
    "caBundle": base64.b64encode(AUTHORITY).decode(),
}
THEIRS = {"service": {"namespace": "monitoring", "name": "adapter", "port": 443}}
OWNED = [{"kind": "ClusterRole", "name": "owner"}]


def api_service(state, version):
    taken = {PREVIOUS_SPEC: json.dumps(version.spec | THEIRS)}
    spec, metadata = {
        "ours": (OURS, {"labels": LABELS}),
        "rendered": ({"service": OURS["service"]}, {"labels": LABELS}),
        "taken": (OURS, {"labels": LABELS, "annotations": taken}),
        "garbled": (OURS, {"labels": LABELS, "annotations": {PREVIOUS_SPEC: "[1"}}),
        "theirs": (THEIRS, {}),
        "local": ({}, {}),
        "a second trimtab's": (THEIRS, {"labels": LABELS}),
        "just returned": (THEIRS, {"annotations": taken, "ownerReferences": OWNED}),
        "returned": (THEIRS, {"annotations": taken}),
    }[state]
    return msgspec.convert({"metadata": metadata, "spec": version.spec | spec}, ApiService)


# v1beta1, v1beta2, the circumstances, and the steps.
ROWS = {
    "absent": (None, None, "", "CREATE v1beta1, CREATE v1beta2"),
    "absent, and released": (None, None, "released", ""),
    "in order": ("ours", "ours", "", ""),
    "no bundle yet": ("rendered", "ours", "", "UPDATE v1beta1"),
    "bundles are kept up while released": ("rendered", None, "released", "UPDATE v1beta1"),
    "nothing is added beside another's": ("theirs", None, "", ""),
    "nor beside the API server's": ("local", None, "", ""),
    "nor beside a second trimtab's": ("a second trimtab's", None, "", ""),
    "ours leaves when another comes": ("theirs", "ours", "", "DELETE v1beta2"),
    "taken before anything is added": (None, "theirs", "take", "TAKE_OVER v1beta2, CREATE v1beta1"),
    "not taken while released": ("theirs", None, "take released", ""),
    "a take-over is finished": ("taken", "theirs", "take", "TAKE_OVER v1beta2"),
    "and not undone by a replica with older settings": ("taken", "theirs", "", ""),
    "what was added goes on handing back": (
        "just returned",
        "ours",
        "take",
        "DISOWN v1beta1, DELETE v1beta2",
    ),
    "what was taken goes back too": ("returned", "taken", "take released", "RESTORE v1beta2"),
    "or goes, if its record is unreadable": ("returned", "garbled", "take", "DELETE v1beta2"),
    "handing back sticks for the whole group": ("returned", "theirs", "take", ""),
}


@pytest.mark.parametrize(("old", "new", "given", "steps"), ROWS.values(), ids=ROWS)
def test_plan(old, new, given, steps):
    states = zip(versions_of("custom"), (old, new), strict=True)
    group = {version: state and api_service(state, version) for version, state in states}
    wishes = Wishes("trimtab", "trimtab", 443, "owner", take_over="take" in given)
    planned = plan(group, wishes, Rotation(600, frozenset([AUTHORITY])), None if "released" in given else ())
    assert ", ".join(f"{step.action.name} {step.version.version}" for step in planned) == steps
