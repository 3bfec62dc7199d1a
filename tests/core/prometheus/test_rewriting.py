import pytest

from trimtab_core.budget import Budget
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.rewriting import batching, confine, raw_selectors
from trimtab_core.tasks import background


def test_queries_that_differ_only_in_a_labels_value_share_a_wide_query():
    (first, wanted), (second, _) = (
        batching(f'sum(rate(hits{{app="{app}",code=~"5.."}}[1m]))') for app in "ab"
    )
    assert (first == second, wanted) == (True, (("a",),))
    assert first.render([["a", "b"]]) == 'sum by (app) (rate(hits{code=~"5..",app=~"a|b"}[1m]))'


@pytest.mark.parametrize(
    "query", ["sum(hits)", 'topk(1, hits{app="a"})', 'a{x="1"} / b{x="2"}', "hits default 0", "1"]
)
def test_others_are_sent_alone(query):
    assert batching(query)[0] is None


def test_confining_reaches_every_selector():
    confined = confine(
        'sum(rate(a{namespace="other"}[1m])) / scalar({__name__=~"b.*"} offset 5m)', "namespace", "mine"
    )
    assert (
        confined == 'sum(rate(a{namespace="other",namespace="mine"}[1m])) / '
        'scalar({__name__=~"b.*",namespace="mine"} offset 5m)'
    )
    with pytest.raises(TrimtabError, match="cannot be confined"):
        confine("WITH (x = secret) x", "namespace", "mine")
    with pytest.raises(TrimtabError, match="cannot be confined"):
        confine("info(x)", "namespace", "mine")


def test_raw_selectors_have_their_longest_window():
    found = raw_selectors('rate(a{x="1"}[1m]) + rate(a{x="1"}[5m]) + job:b + c offset 1d')
    assert found == [('a{x="1"}', 300, False), ("job:b{}", 0, True)]


async def test_a_budget_lets_a_burst_through_and_then_spaces_callers_out(clock):
    budget, start, times = Budget(clock, per_second=2), clock.time, []

    async def take():
        await budget.take()
        times.append(clock.time - start)

    async with background(*(take() for _ in range(6))):
        await clock.advance(5)
    assert times == [0, 0, 0, 0.5, 1, 1.5]
