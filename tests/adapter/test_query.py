import pytest

from trimtab_adapter.rules.query import QueryError, QueryTemplate, Scope, one_of
from trimtab_core.selectors import parse_selector

SUM = QueryTemplate("sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)")


@pytest.mark.parametrize(
    ("selector", "matchers"),
    [("b=1,a!=2", 'a!="2",b="1"'), ("k in (b,a.c)", r'k=~"a\\.c|b"'), ("k notin (a)", 'k!~"a"'),
     ("k,!m", 'k!="",m=""'), ("example.com/k=v", '"example.com/k"="v"')],
)  # fmt: skip
def test_selectors_become_matchers(selector, matchers):
    scope = Scope("up", parse_selector(selector).requirements, ("pod",))
    assert SUM.render(scope) == f"sum(up{{{matchers}}}) by (pod)"


def test_numeric_comparisons_are_refused():
    with pytest.raises(QueryError, match="k>1"):
        SUM.render(Scope("up", parse_selector("k>1").requirements))


def test_an_object_name_stays_inside_its_string():
    scope = Scope("up", (one_of("pod", ['x"} or up{a="']),), ("pod",))
    assert SUM.render(scope) == r'sum(up{pod="x\"} or up{a=\""}) by (pod)'


def test_bare_values_are_given_only_when_they_are_harmless():
    template = QueryTemplate(
        'up{pod=~"<<index .LabelValuesByName "pod">>",x="<<index .LabelValuesByName "x">>"}'
    )
    assert template.render(Scope("up", (one_of("pod", ["a", "b"]),))) == 'up{pod=~"a|b",x=""}'
    with pytest.raises(QueryError, match="not safe"):
        template.render(Scope("up", (one_of("pod", ['a"}']),)))


@pytest.mark.parametrize(
    ("template", "query"),
    [("<<.Series>>{a='b'}", """{__name__="http.server",a='b'}"""),
     ("rate(<<.Series>>_sum[1m])", 'rate({__name__="http.server_sum"}[1m])'),
     ('{__name__="<<.Series>>"}', '{__name__="http.server"}')],
)  # fmt: skip
def test_a_utf8_series_name_moves_inside_the_braces(template, query):
    assert QueryTemplate(template).render(Scope("http.server")) == query
