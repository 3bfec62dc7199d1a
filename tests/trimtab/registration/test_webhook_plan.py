import pytest

from trimtab.registration.webhook_plan import namespaces_of, secret_path, wanted_webhook
from trimtab_core.certificates import new_authority

SERVICE = {"namespace": "trimtab", "name": "trimtab-sizing", "port": 6443}
AUTHORITIES = frozenset([new_authority("test").certificate_pem])
PLATFORMS = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}


def wanted(present, *namespaces):
    return wanted_webhook(present, SERVICE, AUTHORITIES, namespaces)


def test_it_is_called_only_for_the_namespaces_given():
    both = wanted({}, "shop", "batch")
    assert both["rules"]
    assert namespaces_of(both) == {"batch", "shop"}
    assert namespaces_of(wanted(both, "shop")) == {"shop"}
    assert "rules" not in wanted(both)


def test_the_secret_path_is_shared_survives_a_deletion_and_is_replaced_once_removed():
    first, second = secret_path({}, ""), secret_path({}, "")
    assert first != second
    assert secret_path({"clientConfig": {"service": SERVICE | {"path": first}}}, second) == first
    assert secret_path({}, first) == first
    for edited in (SERVICE, SERVICE | {"path": "/"}):
        assert secret_path({"clientConfig": {"service": edited}}, first) not in (first, "/", "")


@pytest.mark.parametrize("namespaces", [(), ("shop",)], ids=["no Sizer", "a Sizer"])
def test_what_a_platform_adds_is_not_fought_over(namespaces):
    present = wanted({}, *namespaces) | {"matchPolicy": "Equivalent"}
    present["namespaceSelector"].setdefault("matchExpressions", []).append(PLATFORMS)
    assert wanted(present, *namespaces) == present


@pytest.mark.parametrize(
    "edit",
    [
        {"failurePolicy": "Fail"},
        {"timeoutSeconds": 30},
        {"objectSelector": {}},
        {"clientConfig": {"url": "x"}},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edit_of_trimtabs_fields_is_undone(edit):
    usual = wanted({}, "shop")
    assert wanted(usual | edit, "shop") == usual
