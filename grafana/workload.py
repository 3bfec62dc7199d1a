"""Why is this workload the size that it is?"""

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import health
from grafana.board import Page, any_of, board, one_of
from grafana.panels import DATA_SOURCE, Panel, counts, graph, names, number, states, timeline
from grafana.queries import events, gauge

_CHOSEN = 'namespace="$namespace", autoscaler="$autoscaler"'
_EXPLAIN = "`trimtab explain $autoscaler -n $namespace`"


def _series(name: str, matchers: str = "") -> str:
    return f"trimtab_autoscaler_{name}{{{_CHOSEN}{matchers}}}"


def _only(name: str, matchers: str = "") -> str:
    return f"max({_series(name, matchers)})"


def _by_source(name: str) -> str:
    return gauge(_series(name), "source")


def dashboard() -> Dashboard:
    return board(
        Page.WORKLOAD,
        "One Autoscaler: what each metric asked for, which won, and what held it back.",
        [
            one_of("namespace", "Namespace", health.ALWAYS),
            one_of("autoscaler", "Autoscaler", f'{health.ALWAYS}{{namespace="$namespace"}}'),
            any_of("source", "Metric", _series("source_target")),
        ],
        {
            "Now": [_headlines()],
            "The decision": [_counts(), _reasons()],
            "Each metric against its target": [[_metric()]],
            "The forecast": _forecast(),
            "What a Capacity target chose": [_tuning()],
            "Can the metrics be trusted?": [_trust()],
        },
        [_scaled("up", "blue"), _scaled("down", "purple")],
    )


def _scaled(direction: str, colour: str) -> AnnotationQuery:
    counter = _series("scale_events_total", f', direction="{direction}"')
    return (
        AnnotationQuery()
        .name(f"Scaled {direction}")
        .datasource(DATA_SOURCE)
        .enable(True)
        .icon_color(colour)
        .expr(f"{events(counter, 'autoscaler')} > 0")
        .step("15s")
        .title_format(f"Scaled {direction}")
        .text_format("{{autoscaler}}")
    )


def _headlines() -> list[Panel]:
    nobody = f'label_replace({health.known(_CHOSEN)}, "source", "none", "", "")'
    return [
        names(
            "Workload",
            "What is scaled. In Observe mode trimtab decides, and changes nothing.",
            gauge(_series("info"), "target_kind, target_name, mode"),
            "{{target_kind}}/{{target_name}} ({{mode}})",
        ),
        states(
            "State",
            f"The worst thing that is true now. {_EXPLAIN} gives the cause.",
            health.worst(_CHOSEN),
            "{{autoscaler}}",
            health.WORDS,
        ),
        number("Current", "The count in the workload's scale, ready or not.", _only("current_replicas")),
        number("Desired", "The winning proposal, after every limit.", _only("desired_replicas")),
        number("Maximum", "The spec's maxReplicas.", _only("max_replicas")),
        names(
            "Winner",
            "The metric that the count follows from. There is none during a pause or a failure.",
            f"{_by_source('source_winning')} == 1 or on () {nobody}",
            "{{source}}",
        ),
    ]


def _counts() -> list[Panel]:
    lines = {name: _only(f"{name}_replicas") for name in ("current", "desired", "min", "max")}
    return [
        counts(
            graph(
                "Replicas",
                f"The count between its bounds. Markers are scale events; {_EXPLAIN} gives their reasons.",
                lines,
                colours={"current": "green", "desired": "blue", "min": "text", "max": "red"},
                dashed=["desired", "min", "max"],
            )
        ),
        counts(
            graph(
                "Proposals",
                "The replicas that each metric asks for, before any limit. The largest wins.",
                {"{{source}}": _by_source("proposed_replicas")},
            )
        ),
    ]


def _reasons() -> list[Panel]:
    paused = f'label_replace({_only("paused")}, "limit", "pause", "", "")'
    return [
        timeline(
            "Limits that bit",
            "Why the count was not the winning proposal. `min_replicas` is normal for a quiet workload.",
            f"{gauge(_series('limited'), 'limit')} or {paused}",
            "{{limit}}",
            "Biting",
            "orange",
        ),
        timeline(
            "Which metric won",
            "The metric that proposed the most.",
            _by_source("source_winning"),
            "{{source}}",
            "Winning",
            "blue",
        ),
    ]


def _metric() -> Panel:
    return (
        graph(
            "$source",
            "For each pod with an AverageValue target, and in percent with a Utilization target. Above the "
            "target it asks for more replicas. A gap is a failure or a pause, and never a zero.",
            {name: _only(f"source_{name}", ', source=~"$source"') for name in ("value", "target")},
            colours={"value": "green", "target": "orange"},
            dashed=["target"],
        )
        .repeat("source")
        .repeat_direction("h")
        .max_per_row(3)
    )


def _forecast() -> list[list[Panel]]:
    error = gauge(_series("forecast_error_ratio"), "source, method")
    ahead: list[Panel] = [
        graph(
            "Load and forecast",
            "The workload's total, and the total expected one start-up time later. A good forecast runs that "
            "far ahead of the load. Empty without `forecast`.",
            {"{{source}}": _by_source("load"), "{{source}}, expected": _by_source("forecast_load")},
        ),
        counts(
            graph(
                "The forecast's count",
                "The replicas for the expected load and a margin, whether or not they are acted on.",
                {"current": _only("current_replicas"), "{{source}}": _by_source("forecast_replicas")},
                colours={"current": "green"},
            )
        ),
    ]
    record: list[Panel] = [
        timeline(
            "Standing",
            "The forecast proposes a count only while it is Trusted, and in Active mode.",
            gauge(_series("forecast_standing"), "source, standing"),
            "{{source}}: {{standing}}",
            "Yes",
            "blue",
        ).height(8),
        graph(
            "Mean miss",
            "As a share of the load. Reacting takes the present load for the future one.",
            {"{{source}}: {{method}}": error},
            "percentunit",
        ),
        graph(
            "Pod-hours saved",
            "By the forecast, against the best way of reacting, in a backtest. Below zero it costs more.",
            {"{{source}}": _by_source("forecast_saving_ratio")},
            "percentunit",
        ),
    ]
    return [ahead, record]


def _tuning() -> list[Panel]:
    return [
        graph(
            "Unserved load in the backtest",
            f"Above the objective, no settings can meet it, and {_EXPLAIN} says what would help. Empty "
            "without a Capacity target.",
            {
                "{{source}}": _by_source("backtest_unserved_ratio"),
                "{{source}}, objective": _by_source("max_unserved_ratio"),
            },
            "percentunit",
        ),
        graph(
            "Headroom",
            "The capacity that is kept beyond the load, as a share of it.",
            {"{{source}}": _by_source("tuned_headroom_ratio")},
            "percentunit",
        ),
        graph(
            "Hold",
            "How long a count is kept after the load that needed it.",
            {"{{source}}": _by_source("tuned_hold_seconds")},
            "s",
        ),
        counts(
            graph(
                "Learned minimum",
                "The replicas that are kept for bursts that come faster than a pod can start.",
                {"{{source}}": _by_source("tuned_min_replicas")},
            )
        ),
    ]


def _trust() -> list[Panel]:
    return [
        timeline(
            "Failing metrics",
            "While one fails, the count may rise but not fall. Runbook: TrimtabMetricFailing.",
            _by_source("source_failing"),
            "{{source}}",
            "Failing",
            "red",
        ).height(8),
        graph(
            "Data age",
            "The time since each metric was last read without a fault. It stays under one period while all "
            "is well, and says nothing of the age of Prometheus's samples.",
            {"{{source}}": _by_source("source_data_age_seconds")},
            "s",
        ),
    ]
