"""The series that a replica decision gives."""

import asyncio

import pytest
from prometheus_client import CollectorRegistry

from tests.harness.decisions import FAILED, FREE, reading, spec
from tests.harness.scrapes import series_of
from tests.harness.specs import query_metric, resource_metric, source
from tests.harness.story import Story
from trimtab_core.serving.exposition import Exposition
from trimtab_scaler.replicas.metrics import FAMILIES, AutoscalerMetrics
from trimtab_scaler.replicas.observation import Reading, Surge
from trimtab_scaler.resources.pause import Pause

LOAD = query_metric("load", average="1") | {"name": "load"}
CEILING = source("Schedule", start="0 0 1 1 *", end="59 23 31 12 *", maxReplicas=5)


def told(story, metrics=None):
    metrics = metrics or AutoscalerMetrics(("shop", "web"))
    metrics.decided(story.spec, story.observation, story.decision, story.time)
    return metrics


def exposition_of(read):
    exposition = Exposition(CollectorRegistry())
    exposition.add(FAMILIES, read)
    return exposition


async def shown(metrics, prefix="", now=0):
    text = (await exposition_of(lambda: metrics.series(now)).render()).decode()
    return series_of(text, f"trimtab_autoscaler_{prefix}", namespace="shop", autoscaler="web")


@pytest.mark.parametrize(
    ("fields", "values", "more", "limits"),
    [
        pytest.param({}, [4], {}, [], id="steady"),
        pytest.param({"maxReplicas": 4}, [4], {}, [], id="at the maximum, and content"),
        pytest.param({"maxReplicas": 4}, [9], {}, ["max_replicas"], id="maximum"),
        pytest.param({"minReplicas": 4, "behavior": FREE}, [1], {}, ["min_replicas"], id="minimum"),
        pytest.param({}, [50], {}, ["rate"], id="rate"),
        pytest.param({}, [1], {}, ["stabilization"], id="window"),
        pytest.param({"metrics": [LOAD, CEILING]}, [7, Reading()], {}, ["ceiling"], id="schedule"),
        pytest.param({"maxReplicasFrom": {"query": "n"}}, [7], {"cap": reading(5)}, ["ceiling"], id="query"),
        pytest.param({"minReplicas": 0, "behavior": FREE}, [0], {}, ["idle"], id="idle"),
        pytest.param({"behavior": FREE}, [1], {"pause": Pause(True)}, ["pause"], id="pause"),
        pytest.param({}, [FAILED], {}, ["failure"], id="failure"),
    ],
)
async def test_the_limit_that_bites_is_named(fields, values, more, limits):
    story = Story(spec(LOAD, **fields), 4).run(5, *values, **more)
    assert await shown(told(story), "limited") == {f" {limit}": 1 for limit in limits}


@pytest.mark.parametrize(
    ("metric", "samples", "value", "target"),
    [
        pytest.param(query_metric("q", average="500m"), [3], 1.5, 0.5, id="a total, for each pod"),
        pytest.param(query_metric("q", value="2"), [3], 3, 2, id="a value"),
        pytest.param(resource_metric(percent=60), [40, 50], 45, 60, id="percent"),
        pytest.param(resource_metric("memory", average="1Ki"), [512, 1024], 768, 1024, id="bytes"),
    ],
)
async def test_a_value_is_in_the_unit_of_its_target(metric, samples, value, target):
    found = await shown(told(Story(spec(metric | {"name": "x"}), 2).run(5, reading(*samples))), "source_")
    assert (found["value x"], found["target x"]) == (value, target)


async def test_any_names_give_distinct_series():
    names = ["a", "a", "a#2", "surge", 'q"\\\n}']
    story = Story(spec(*(LOAD | {"name": name} for name in names)), 4).run(5, 1, 2, 3, 4, 5, surge=Surge(9))
    found = await shown(told(story), "proposed_replicas")
    assert found == {" a": 1, " a#2": 2, " a#2#2": 3, " surge#2": 4, ' q"\\\n}': 5, " surge": 9}
    assert [name for name, wins in (await shown(told(story), "source_winning")).items() if wins] == [" surge"]


async def test_data_ages_from_the_last_good_reading_while_the_fallback_wins():
    story = Story(spec(LOAD, fallback={"afterSeconds": 10, "replicas": 6}), 4)
    metrics = told(story.run(5, FAILED))
    assert await shown(metrics, "source_data_age_seconds", now=5) == {}
    told(story.run(5, 4), metrics)
    told(story.run(30, FAILED), metrics)
    assert await shown(metrics, "source_", now=41) == {
        "data_age_seconds load": 31,
        "failing load": 1,
        "target load": 1,
        "winning load": 0,
        "winning fallback": 1,
    }


async def test_a_large_scrape_is_whole_and_lets_other_work_run_between_slices():
    one = told(Story(spec(LOAD), 4).run(5, 4))
    turns_seen, turns = [], 0

    def read():
        for _ in range(2000):
            turns_seen.append(turns)
            yield from one.series(5)

    rendering = asyncio.create_task(exposition_of(read).render())
    while not rendering.done():
        turns += 1
        await asyncio.sleep(0)
    assert max(map(turns_seen.count, set(turns_seen))) <= 200
    assert rendering.result().count(b'{namespace="shop"') == 2000 * len(one.series(5))
