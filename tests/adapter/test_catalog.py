import pytest

from trimtab_adapter.rules.catalog import build_offer
from trimtab_adapter.rules.config import RuleConfig
from trimtab_adapter.rules.rule import Rule, RuleSet
from trimtab_adapter.rules.series import Shape, narrow
from trimtab_core.kube.discovery import Kinds
from trimtab_core.kube.resources import DEPLOYMENTS, NAMESPACES, PODS, Resource

KINDS = Kinds([PODS, NAMESPACES, DEPLOYMENTS, Resource("example.com", "v1", "pods", "Pod")])


def rule(title="rule", **config):
    return Rule.compile(title, RuleConfig.model_validate({"seriesQuery": "q", **config}))


def offer(rules, *shapes):
    return build_offer(
        rules, {"q": frozenset(Shape(name, frozenset(labels)) for name, *labels in shapes)}, KINDS
    )


@pytest.mark.parametrize(
    ("resources", "labels", "expected"),
    [
        pytest.param(
            {"template": "<<.Resource>>"}, ["pod", "namespace", "code"], {PODS, NAMESPACES}, id="template"
        ),
        pytest.param(
            {"template": "kube_<<.Group>>_<<.Resource>>"},
            ["kube_apps_deployment", "pod"],
            {DEPLOYMENTS},
            id="group",
        ),
        pytest.param(
            {"overrides": {"p": {"resource": "PODS"}}}, ["p", "pod"], {PODS}, id="the core group is preferred"
        ),
        pytest.param(
            {"template": "<<.Resource>>", "overrides": {"pod": {"resource": "deployment"}}},
            ["pod"],
            {DEPLOYMENTS},
            id="overrides win",
        ),
        pytest.param({"overrides": {"p": {"resource": "gadget"}}}, ["p"], set(), id="unknown kind"),
    ],
)
def test_a_series_gives_a_metric_for_each_resource_among_its_labels(resources, labels, expected):
    found = offer(RuleSet(custom=(rule(resources=resources),)), ["up", *labels])
    assert set(found.custom) == {(resource, "up") for resource in expected}


def test_the_later_rule_wins_a_name():
    found = offer(RuleSet(external=(rule("first"), rule("second"))), ["up"])
    assert found.external["up"].rule.title == "second"


def test_an_external_name_matches_in_any_case_unless_that_is_ambiguous():
    found = offer(RuleSet(external=(rule(),)), ["Lag"], ["Depth"], ["DEPTH"])
    assert found.find_external("lag").shape.name == "Lag"
    assert found.find_external("Depth").shape.name == "Depth"
    assert found.find_external("depth") is None


@pytest.mark.parametrize(
    ("series_query", "narrowed"),
    [
        ('{pod!=""}', '{__name__="up",pod!=""}'),
        ('up{pod!=""}', 'up{pod!=""}'),
        ("down", None),
        ("a or b", "a or b"),
    ],
)
def test_narrowing_a_series_query_to_one_name(series_query, narrowed):
    assert narrow(series_query, "up") == narrowed
