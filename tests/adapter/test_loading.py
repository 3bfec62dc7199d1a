import json
import textwrap

import pytest
import yaml

from trimtab.checking import check_file
from trimtab_adapter.rules.loading import load_rules
from trimtab_core.documents import DocumentError

RULE = """\
- seriesQuery: '{__name__=~".*_total"}'
  resources: {template: <<.Resource>>}
  name: {matches: "^(.*)_total$", as: "${1}_rate"}
  metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)
"""
BARE = f"rules:\n{RULE}"
CONFIG_MAP = f"apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yaml: |\n{textwrap.indent(BARE, '    ')}"
VALUES = f"replicas: 2\nrules:\n  default: false\n  custom:\n{textwrap.indent(RULE, '  ')}"
OTHER = "apiVersion: v1\nkind: ConfigMap\ndata:\n  alerts.yaml: 'groups: [{rules: []}]'\n"
FORMS = {
    "bare": BARE,
    "ConfigMap": CONFIG_MAP,
    "bundle": f"{OTHER}---\nkind: Deployment\n---\n{CONFIG_MAP}",
    "exported list": json.dumps(
        {"kind": "List", "items": [yaml.safe_load(OTHER), yaml.safe_load(CONFIG_MAP)]}, indent=1
    ),
    "values": VALUES,
    "umbrella chart": f"prometheus-adapter:\n{textwrap.indent(VALUES, '  ')}",
    "Flux": f"kind: HelmRelease\nspec:\n  values:\n{textwrap.indent(VALUES, '    ')}",
    "Argo CD": "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n"
    + textwrap.indent(VALUES, " " * 8),
}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "rules.yaml").write_text(text)
        return tmp_path / "rules.yaml"

    return write


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_rules_are_found_in_every_form_and_a_fault_has_the_files_own_line(file, text):
    (rule,) = load_rules(file(text)).custom
    assert rule.namer.rename("hits_total") == "hits_rate"
    assert check_file(file(text)).problems == []

    broken = text.replace("metricsQuery", "metricQuery")
    line = next(number for number, content in enumerate(broken.splitlines(), 1) if "metricQuery" in content)
    with pytest.raises(DocumentError, match=rf"rules.yaml:{line}: .*Did you mean 'metricsQuery'"):
        load_rules(file(broken))


def test_the_charts_default_rules_come_first_unless_turned_off(file):
    rules = load_rules(file(VALUES.replace("  default: false\n", ""))).custom
    assert [rule.title for rule in rules[-2:]] == ["rules.default[5]", "rules.custom[0]"]
    named = {
        name: [rule.namer.rename(name) for rule in rules[3:6]]
        for name in ("up", "hits_total", "busy_seconds_total")
    }
    assert named == {
        "up": ["up", None, None],
        "hits_total": [None, "hits", None],
        "busy_seconds_total": [None, None, "busy"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [(OTHER, "no rules here"), (f"{CONFIG_MAP}---\n{CONFIG_MAP}", "a second set of rules"),
     ("rules: {existing: mine}", "Give that ConfigMap instead"), ("rule: []", "Did you mean 'rules'"),
     ("rules: {custm: []}", "Did you mean 'custom'"), ("- a", "expected keys and values")],
)  # fmt: skip
def test_a_file_that_is_not_one_set_of_rules_is_refused(file, text, message):
    with pytest.raises(DocumentError, match=message):
        load_rules(file(text))


@pytest.mark.parametrize(
    ("old", "new", "line", "is_warning", "advice"),
    [
        ("{<<.LabelMatchers>>}", "", 5, True, "has no <<.LabelMatchers>>"),
        (" by (<<.GroupBy>>)", "", 5, True, "by (<<.GroupBy>>)"),
        ("${1}_rate", "$1_rate", 4, True, "Write ${1}_rate"),
        ("[2m]", "", 5, True, "not valid PromQL"),
        (
            "{template: <<.Resource>>}",
            "{overrides: {pod: {resource: pod}}}",
            3,
            True,
            "no label stands for the namespace",
        ),
        ("'{__name__=~\".*_total\"}'", "sum(up)", 2, True, "plain selector"),
        (RULE, RULE + RULE, 6, True, "rules[0] on line 2"),
        (".LabelMatchers", ".Labelmatchers", 5, False, "Its fields are"),
        ("<<.Series>>", "<<.Series", 5, False, "not a valid template"),
        ("^(.*)_total$", "(.*", 4, False, "not a valid regular expression"),
    ],
)
def test_check_names_the_usual_mistakes(file, old, new, line, is_warning, advice):
    (problem,) = check_file(file(BARE.replace(old, new))).problems
    assert (problem.line, problem.is_warning) == (line, is_warning)
    assert advice in problem.message


def test_check_goes_on_past_an_error(file):
    text = BARE.replace("seriesQuery", "series") + RULE.replace("${1}", "$1") + "externalRule: []\n"
    assert [problem.line for problem in check_file(file(text)).problems] == [2, 2, 8, 10]


def test_every_real_configuration_loads_but_the_invalid_one(shared):
    invalid_queries = []
    paths = sorted((shared / "adapter-configs").glob("*.yaml"))
    for path in paths:
        if "invalid" in path.name:
            with pytest.raises(DocumentError, match=r"invalid.yaml:30: .*single quotes"):
                load_rules(path)
        else:
            assert not load_rules(path).is_empty
            problems = check_file(path).problems
            assert all(problem.is_warning for problem in problems)
            invalid_queries += [path.name.split(".")[0] for p in problems if "not valid PromQL" in p.message]
    assert invalid_queries == ["node-power", "rabbitmq"]
