"""What status, `explain` and the own metrics say of a forecast and of tuning."""

import pytest

from tests.harness.advice import CAPACITY, RECORD, advice, advised_story
from tests.harness.decisions import NOW, reading, spec
from tests.harness.specs import autoscaler, external_metric, resource_metric
from tests.harness.story import Story
from trimtab.operating.explanation import explanation
from trimtab.operating.report import AutoscalerReport
from trimtab_core.kube.objects import AnnotatedMetadata
from trimtab_scaler.forecast.advice import Standing
from trimtab_scaler.replicas.choices import describe_choice, percent
from trimtab_scaler.replicas.findings import findings_for, warnings
from trimtab_scaler.replicas.metrics import AutoscalerMetrics
from trimtab_scaler.replicas.status import Outcome, build_status
from trimtab_scaler.resources.autoscaler import AutoscalerStatus
from trimtab_scaler.resources.stored import Stored

row = pytest.param


def status_of(story):
    outcome = Outcome(story.spec, story.observation, story.decision)
    found = findings_for(story.decision, story.observation)
    written = story.spec.model_dump(by_alias=True, exclude_none=True)
    stored = Stored(metadata=AnnotatedMetadata(name="web", namespace="shop"), spec=written)
    status = build_status(AutoscalerStatus(), stored, outcome, found, story.memory, NOW)
    return stored, status.model_dump(mode="json", by_alias=True, exclude_none=True)


def explained(story):
    stored, status = status_of(story)
    report = AutoscalerReport.of(Stored(metadata=stored.metadata, spec=stored.spec, status=status), NOW)
    return [f"{label} {line}".strip() for label, line in explanation(report, None)]


@pytest.mark.parametrize(
    ("more", "forecasting", "objective", "warned"),
    [
        row({"advice": [advice(5, 8, **RECORD)]}, "Trusted", "MetInBacktest", False, id="well"),
        row({}, "NotEnoughHistory", "NotEnoughHistory", False, id="no advice yet"),
        row(
            {"advice": [advice(6, standing=Standing.LEARNING)]},
            "NotEnoughHistory",
            "NotEnoughHistory",
            False,
            id="learning",
        ),
        row(
            {"advice": [advice(5, 8, standing=Standing.WORSE, **RECORD)]},
            "WorseThanReacting",
            "MetInBacktest",
            False,
            id="worse",
        ),
        row({"advice": [advice(5, 8, unserved=0.002)]}, "Trusted", "CannotBeMet", True, id="out of reach"),
        row({"advice": [advice(5, **RECORD)]}, "NoRecentLoad", "MetInBacktest", False, id="a gap"),
        row({"advice_pending": True}, "LoadingHistory", "LoadingHistory", False, id="loading"),
        row({"advice_problem": "403"}, "FailedGetHistory", "FailedGetHistory", True, id="no history"),
        row({"advice": [advice(5, 8, at=-900)]}, "AdviceLapsed", "AdviceLapsed", True, id="lapsed"),
    ],
)
def test_the_conditions(more, forecasting, objective, warned):
    story = Story(spec(CAPACITY, forecast={}), 5).run(5, 400, **more)
    found = findings_for(story.decision, story.observation)
    assert [(each.type, each.holds, each.reason) for each in found[-2:]] == [
        ("Forecasting", forecasting == "Trusted", forecasting),
        ("ObjectiveMet", objective == "MetInBacktest", objective),
    ]
    assert bool(list(warnings(found, story.decision))) == warned


def test_a_forecast_that_validation_lets_by_is_reported():
    metric = external_metric("m", value=1)
    metric["external"]["target"]["type"] = "AverageValue"
    assert "NothingToForecast" in Story(spec(metric, forecast={}), 2).run(5, 1).reasons


def test_new_figures_alone_change_no_condition():
    first, second = advised_story(unserved=0.01), advised_story(unserved=0.02, headroom=2, saving=0.3)
    assert findings_for(first.decision, first.observation) == findings_for(
        second.decision, second.observation
    )


def test_explain_shows_the_forecast_its_record_and_the_choice():
    assert explained(advised_story())[3:] == [
        "Metrics: load (Prometheus): value 80, target 100, proposes 5",
        "forecast (Forecast): proposes 8",
        "from: the history of load",
        "Forecast: load: Trusted, expects a total of 650 in 3m, which with its margin takes 8",
        "the forecast is trusted",
        "it missed the load by 4% on average, and reacting by 11%",
        "in a backtest it used 8% fewer pod-hours than the best way of reacting",
        "Tuning: load: from 14 days of history it chose the forecast with 25% headroom on average, "
        "a hold of 15m and a minimum of 3",
        "in the backtest that left 0.07% of the load unserved, against an objective of 0.1%",
        "Winner: forecast",
        "Why: the forecast of load proposes 8",
        "Next change: as soon as the proposals call for one",
        "Expected: 12 from 2027-01-15T08:10:00Z (in 10m)",
    ]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"advice_pending": True}, "Tuning: the count does not fall: the load's history is being read"),
        (
            {"advice_problem": "403"},
            "Faults: FailedGetHistory, since 2027-01-15T08:00:00Z: trimtab keeps 50%",
        ),
        ({"advice": [advice(7)]}, "that is 4 for the present load and 3 in reserve"),
    ],
)
def test_explain_without_a_forecast(more, words):
    assert words in "\n".join(explained(Story(spec(CAPACITY), 7).run(5, 400, **more)))


def test_observe_reports_in_the_metrics_unit():
    story = Story(spec(resource_metric(percent=50), forecast={"mode": "Observe", "startupSeconds": 90}), 2)
    _, status = status_of(story.run(5, reading(50, 50), advice=[advice(forecast=9, expected=7)]))
    assert (status["desiredReplicas"], status["proposals"][-1]["replicas"]) == (2, 9)
    assert "only reported" in status["proposals"][-1]["note"]
    assert (status["forecast"][0]["expectedLoad"], status["forecast"][0]["startupSeconds"]) == ("350%", 90)


def test_a_missed_objective_comes_with_what_would_help():
    missed, choice = spec(CAPACITY), advice(**RECORD | {"unserved": 0.03}).choice
    last = describe_choice(missed, missed.metrics[0], choice)[-1]
    assert last.startswith("the objective cannot be met. Raise maxReplicas")


def test_a_narrow_miss_is_not_rounded_away():
    missed, choice = spec(CAPACITY), advice(**RECORD | {"unserved": 0.00104}).choice
    assert "left just over 0.1% of the load" in describe_choice(missed, missed.metrics[0], choice)[-2]


def test_percentages():
    shares = 0, 1e-9, 1e-5, 0.00123, 0.0999, -0.034, 1.5
    assert list(map(percent, shares)) == ["0%", "0%", "0.001%", "0.12%", "10%", "-3.4%", "150%"]


def test_the_own_metrics():
    story, metrics = advised_story(), AutoscalerMetrics(("shop", "web"))
    metrics.decided(story.spec, story.observation, story.decision, 0)
    found = {
        " ".join([family.name.removeprefix("trimtab_autoscaler_"), *pairs.split('"')[5::2]]): value
        for family, pairs, value in metrics.series(0)
    }
    wanted = {
        "source_winning load": 0,
        "source_winning forecast": 1,
        "proposed_replicas forecast": 8,
        "expected_replicas": 12,
        "load load": 400,
        "forecast_load load": 650,
        "forecast_replicas load": 8,
        "forecast_standing load Trusted": 1,
        "forecast_error_ratio load reacting": 0.11,
        "tuned_headroom_ratio load": 0.25,
        "tuned_min_replicas load": 3,
        "backtest_unserved_ratio load": 0.0007,
        "max_unserved_ratio load": 0.001,
    }
    assert {name: found.get(name) for name in wanted} == wanted


async def test_the_api_server_keeps_all_of_the_status(admin, namespace):
    stored, status = status_of(advised_story())
    await admin.apply(autoscaler(namespace, "web", stored.spec))
    await admin.patch("autoscalers", namespace, "web", {"status": status}, "status")
    kept = (await admin.get("autoscalers", namespace, "web"))["status"]
    for field in "forecast", "tuning", "expected", "proposals":
        assert kept[field] == status[field] != []
