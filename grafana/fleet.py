"""Is anything wrong, and with which workload?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import health
from grafana.board import Page, any_of, board
from grafana.health import KEY
from grafana.panels import Column, Panel, bars, counts, graph, number, states, table
from grafana.queries import LEADERS, events, gauge, waiting_pods

_CHOSEN = 'namespace=~"$namespace"'
_CANNOT_SCALE = health.how_many(health.cannot_scale(_CHOSEN), _CHOSEN)
_FAILING = health.how_many(health.failing(_CHOSEN), _CHOSEN)
_AT_MAXIMUM = health.how_many(health.at_maximum(_CHOSEN), _CHOSEN)
_PAUSED = health.how_many(health.paused(_CHOSEN), _CHOSEN)


def _each(name: str, by: str = KEY) -> str:
    return gauge(f"trimtab_autoscaler_{name}{{{_CHOSEN}}}", by)


def dashboard() -> Dashboard:
    return board(
        Page.FLEET,
        "Every Autoscaler, with those in trouble first.",
        [any_of("namespace", "Namespace", health.ALWAYS)],
        {"Now": [_headlines(), [_autoscalers()]], "Over time": [_history()]},
    )


def _headlines() -> list[Panel]:
    return [
        states(
            "Leaders",
            "A role with no leader scales nothing, and its panels are empty. Runbook: TrimtabNoLeader.",
            LEADERS,
            "{{role}}",
            {0: ("No leader", "red"), 1: ("Running", "green")},
        ),
        number(
            "Cannot scale",
            "Autoscalers whose spec is invalid, or whose workload cannot be read. "
            "Runbook: TrimtabCannotScale.",
            _CANNOT_SCALE,
            colours={0: "green", 1: "red"},
        ),
        number(
            "Metric failing",
            "Autoscalers with a metric that cannot be read. They may grow on another, but cannot shrink. "
            "Runbook: TrimtabMetricFailing.",
            _FAILING,
            colours={0: "green", 1: "red"},
        ),
        number(
            "At maximum",
            "Autoscalers that ask for more than maxReplicas. Runbook: TrimtabStuckAtMaximum.",
            _AT_MAXIMUM,
            colours={0: "green", 1: "red"},
        ),
        number(
            "Paused",
            "Autoscalers that a person has paused. Runbook: TrimtabPausedForLong.",
            _PAUSED,
            colours={0: "green", 1: "orange"},
        ),
        number(
            "Pods with no node",
            "In the whole cluster, whichever namespace is chosen. It needs the nodes role. "
            "Runbook: TrimtabPodsPending.",
            waiting_pods(),
            colours={0: "green", 1: "orange"},
        ).data_links([Page.NODES.link("Open nodes and cost")]),
    ]


def _autoscalers() -> Panel:
    winner = _each("source_winning", by=f"{KEY}, source")
    mode = _each("info", by=f"{KEY}, mode")
    # `topk` keeps one row while an old and a new leader disagree.
    named = f"(topk by ({KEY}) (1, {mode}) or on ({KEY}) {health.known(_CHOSEN)})"
    won = f"topk by ({KEY}) (1, {winner} == 1)"
    row = {"namespace": "${__data.fields.Namespace}", "autoscaler": "${__data.fields.Autoscaler}"}
    return table(
        "Autoscalers",
        "The worst come first. Click a name for its metrics and history.",
        f"{named} * on ({KEY}) group_left (source) {won} or on ({KEY}) {named}",
        {"namespace": "Namespace", "autoscaler": "Autoscaler", "mode": "Mode", "source": "Winner"},
        [
            Column("State", health.worst(_CHOSEN), words=health.WORDS),
            Column("Current", _each("current_replicas")),
            Column("Desired", _each("desired_replicas")),
            Column("Min", _each("min_replicas")),
            Column("Max", _each("max_replicas")),
            Column(
                "Of max",
                f"{_each('current_replicas')} / {_each('max_replicas')}",
                "percentunit",
                {0.8: "orange"},
            ),
        ],
        ("Autoscaler", Page.WORKLOAD.link("Open this workload", **row)),
    ).height(12)


def _history() -> list[Panel]:
    return [
        counts(
            graph(
                "Autoscalers in trouble",
                "Many that fail at the same moment point to Prometheus, and not to the workloads.",
                {
                    "cannot scale": _CANNOT_SCALE,
                    "metric failing": _FAILING,
                    "at maximum": _AT_MAXIMUM,
                    "paused": _PAUSED,
                },
                colours={
                    "cannot scale": "dark-red",
                    "metric failing": "light-red",
                    "at maximum": "purple",
                    "paused": "orange",
                },
            )
        ),
        counts(
            graph(
                "Replicas",
                "Summed over the workloads. A lasting gap is an Autoscaler that observes or stands back.",
                {
                    "current": f"sum({_each('current_replicas')})",
                    "desired": f"sum({_each('desired_replicas')})",
                },
                colours={"current": "green", "desired": "blue"},
                dashed=["desired"],
            )
        ),
        bars(
            graph(
                "Scale events",
                "Changes that trimtab made to a count.",
                {"{{direction}}": events(f"trimtab_autoscaler_scale_events_total{{{_CHOSEN}}}", "direction")},
                colours={"up": "blue", "down": "purple"},
            )
        ),
    ]
