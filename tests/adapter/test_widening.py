"""Widened and direct answers agree, on a real Prometheus, for generated rules and requests."""

import asyncio
import itertools
import random
import time
from collections import Counter

import pytest
from prometheus_client import CollectorRegistry

from tests.harness.services import eventually
from trimtab.sandbox.exporter import series
from trimtab_adapter.rules.query import QueryTemplate, Scope, one_of
from trimtab_core.clock import Clock
from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics

# Every pod name is in every namespace, and `a.1` as a regular expression would match `ax1`.
SPACES, PODS, CODES = ("n1", "n2", "n3"), ("a.1", "ax1", "b", "c"), ("200", "500")
M, G = "<<.LabelMatchers>>", "<<.GroupBy>>"
TAILS = ("* 2", "> 300", "or vector(0)", "/ scalar(sum(w_info))", f"/ scalar(sum(w_hits{{{M}}}))")


def client(url):
    return connect(Endpoint(parse_urls(url), Access()), Clock(), PrometheusMetrics(CollectorRegistry()))


@pytest.fixture(scope="module")
async def prometheus(sandbox):
    """A client whose queries are all evaluated at one instant."""
    seeded, started, rates = random.Random(3), time.time(), {}
    for space, pod in itertools.product(SPACES, PODS):
        where = {"space": space, "pod": pod}
        rates[series("w_info", where | {"node": seeded.choice("xy")})] = 1
        for name, code in itertools.product(("w_hits", "w_errors"), CODES):
            if seeded.random() < 0.85:
                rates[series(name, where | {"code": code})] = seeded.randint(1, 1000)
        for rank, bound in enumerate(("0.1", "1", "+Inf"), 1):
            rates[series("w_bucket", where | {"le": bound})] = 100 * rank + seeded.randint(1, 99)

    def counters():
        return {key: rate * (time.time() - started) for key, rate in rates.items()}

    sandbox.exporter.collectors.append(counters)
    async with client(sandbox.prometheus.url) as live:
        answer = await eventually(
            lambda: live.instant("min(count_over_time(w_hits[1m])) > 5"), lambda found: found.items
        )
    async with client(f"{sandbox.prometheus.url}?time={answer.items[0].time - 1}") as pinned:
        yield pinned
    sandbox.exporter.collectors.remove(counters)


def expression(rng, depth):
    def labels():
        return ",".join(rng.sample([G, G, "space", "pod", "code", "node"], rng.randint(0, 2))).strip(",")

    def inner():
        return expression(rng, depth - 1)

    name = rng.choice(["w_hits", "w_errors"])
    if depth == 0:
        return rng.choice(
            [
                f"{name}{{{M}}}",
                f"rate({name}{{{M}}}[1m])",
                f'{name}{{{M},code="200"}}',
                f"max_over_time({name}{{{M}}}[1m] offset 1s)",
            ]
        )
    matching = rng.choice(["", "", f"on ({labels()})", f"ignoring ({labels()})"])
    table = rng.choice(["w_info", f"w_info{{{M}}}", "max by (pod) (w_info)", "sum(w_info)"])
    written, read = rng.choice(["copy", "pod", "space"]), rng.choice(["space", "code"])
    forms = [
        lambda: f"{rng.choice(['sum', 'max', 'avg', 'count'])} by ({G},{labels()}) ({inner()})",
        lambda: f"sum({inner()}) by ({G},{labels()})",
        lambda: f"{rng.choice(['sum', 'min'])} {rng.choice(['by', 'without'])} ({labels()}) ({inner()})",
        lambda: (
            f"{rng.choice(['topk', 'bottomk', 'quantile'])} {rng.choice(['', f'by ({G})'])} (1, {inner()})"
        ),
        lambda: (
            f"({inner()}) {rng.choice(['/', '-', '>', '< bool', 'and', 'or', 'unless'])} {matching} "
            f"({inner()})"
        ),
        lambda: (
            f"({inner()}) * {matching or 'on (space,pod)'} group_left "
            f"({rng.choice(['node', '', 'space'])}) {table}"
        ),
        lambda: f"{table} * on (space,pod) group_right () ({inner()})",
        lambda: f"({inner()}) {rng.choice(['and', 'unless', 'or', '/'])} {matching} {table}",
        lambda: f"({inner()}) {rng.choice(TAILS)}",
        lambda: f"{rng.choice(['ceil', 'absent', '-', 'sort'])}({inner()})",
        lambda: f'label_replace({inner()}, "{written}", "$1", "{read}", "(.*)")',
        lambda: f"histogram_quantile(0.9, sum by (le,{G}) (rate(w_bucket{{{M}}}[1m])))",
        lambda: f"max_over_time(({inner()})[2s:1s])",
    ]
    return rng.choice(forms)().replace(",)", ")")


def scopes(rng, *, external):
    for space in SPACES:
        within = one_of("space", [space])
        if external:
            yield Scope("", (one_of("code", [rng.choice(CODES)]), within))
        else:
            yield Scope("", (within, one_of("pod", sorted(rng.sample(PODS, rng.randint(1, 3))))), ("pod",))


def comparable(answer):
    samples = sorted(
        (sorted((sample.labels or {}).items()), f"{sample.value:.9g}") for sample in answer.items
    )
    return answer.outcome, samples


async def test_widened_and_direct_answers_agree(prometheus):
    rng, seen = random.Random(7), Counter()
    for _ in range(1200):
        external = rng.random() < 0.4
        source = expression(rng, rng.randint(1, 3))
        template = QueryTemplate(source.replace(G, "code") if external else source)
        registry = CollectorRegistry()
        batcher = Batcher(prometheus, Clock(), PrometheusMetrics(registry), 60)
        asked = list(scopes(rng, external=external))
        if template.batching(asked[0])[0] is None:
            seen["refused"] += 1
            continue
        widened = await asyncio.gather(
            *(batcher.batched(*template.batching(s), lambda s=s, t=template: t.render(s)) for s in asked)
        )
        direct = await asyncio.gather(*(prometheus.instant(template.render(scope)) for scope in asked))
        assert list(map(comparable, widened)) == list(map(comparable, direct)), template.source
        if registry.get_sample_value("trimtab_metric_reads_total", {"way": "batched"}) and any(
            a.items for a in direct
        ):
            seen["widened"] += 1
            seen.update(
                word
                for word in ("group_left", "group_right", ") / ", "without", "histogram")
                if word in source
            )
    assert min(seen.values()) >= 5, seen
    assert len(seen) == 7, seen
    assert seen["widened"] >= 250, seen


@pytest.mark.parametrize(
    ("source", "widens"),
    [
        (f"sum(rate(w_hits{{{M}}}[1m])) by ({G})", True),
        (f"sum by ({G}) (w_errors{{{M}}}) / sum by ({G}) (w_hits{{{M}}})", True),
        (f"sum by ({G}) (w_hits{{{M}}} * on (space,pod) group_left (node) w_info)", True),
        (f"topk(1, sum by ({G}) (w_hits{{{M}}}))", False),
        (f"sum by ({G}) (w_hits{{{M}}}) / on () group_left sum(w_hits{{{M}}})", False),
        (f"sum by ({G}) (w_hits{{{M}}}) or vector(0)", False),
        ('sum by (pod) (w_hits{pod=~"<<index .LabelValuesByName "pod">>"})', False),
        (f"sum by ({G}) (w_hits{{{M}}}) default 0", False),
    ],
)
async def test_what_is_widened_and_that_the_rest_is_asked_as_written(prometheus, source, widens):
    template, asked = QueryTemplate(source), list(scopes(random.Random(1), external=False))
    batcher = Batcher(prometheus, Clock(), PrometheusMetrics(CollectorRegistry()), 60)
    assert (template.batching(asked[0])[0] is not None) is widens
    answers = await asyncio.gather(
        *(batcher.batched(*template.batching(s), lambda s=s: template.render(s)) for s in asked)
    )
    assert list(map(comparable, answers)) == [
        comparable(await prometheus.instant(template.render(s))) for s in asked
    ]


def test_a_query_that_would_stall_the_parser_is_not_parsed():
    with pytest.raises(syntax.TooComplex):
        syntax.parse("+".join("a" * 4000))
