"""Is anything wrong, and with which workload?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import health
from grafana.board import Page, any_of, board
from grafana.health import KEY
from grafana.panels import Column, Panel, bars, counts, graph, number, states, table
from grafana.queries import LEADERS, events, gauge

_CHOSEN = 'namespace=~"$namespace"'
_FAILING = f"sum({health.failing(_CHOSEN)})"
_AT_MAXIMUM = f"sum({health.at_maximum(_CHOSEN)})"
_PAUSED = f"sum({health.paused(_CHOSEN)})"


def _each(name: str, by: str = KEY) -> str:
    return gauge(f"trimtab_autoscaler_{name}{{{_CHOSEN}}}", by)


def dashboard() -> Dashboard:
    return board(
        Page.FLEET,
        "Every Autoscaler, with those in trouble first.",
        [any_of("namespace", "Namespace", "trimtab_autoscaler_info")],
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
            f"sum({gauge('trimtab_pending_pods', 'outcome')})",
            colours={0: "green", 1: "orange"},
        ).data_links([Page.NODES.link("Open nodes and cost")]),
        number("Autoscalers", "In Active and Observe mode alike.", f"count({_each('info')})"),
    ]


def _autoscalers() -> Panel:
    winner = _each("source_winning", by=f"{KEY}, source")
    info = _each("info", by=f"{KEY}, mode")
    row = {"namespace": "${__data.fields.Namespace}", "autoscaler": "${__data.fields.Autoscaler}"}
    return table(
        "Autoscalers",
        "The worst come first. Click a name for its metrics and history.",
        # `topk` keeps one row while an old and a new leader disagree.
        f"topk by ({KEY}) (1, {info}) * on ({KEY}) group_left (source) topk by ({KEY}) (1, {winner} == 1)"
        f" or on ({KEY}) topk by ({KEY}) (1, {info})",
        {"namespace": "Namespace", "autoscaler": "Autoscaler", "mode": "Mode", "source": "Winner"},
        [
            Column("State", health.worst(_CHOSEN), words=health.WORDS),
            Column("Replicas", _each("current_replicas")),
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
                    "metric failing": _FAILING,
                    "at maximum": _AT_MAXIMUM,
                    "paused": _PAUSED,
                },
                colours={"metric failing": "red", "at maximum": "purple", "paused": "orange"},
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
