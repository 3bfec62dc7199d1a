"""Do pods ask for what they need, and are the Sizers getting them there?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.board import Page, any_of, board
from grafana.panels import Column, Panel, bars, counts, graph, number, table
from grafana.queries import events, gauge

_SIZER = "namespace, sizer"
_CONTAINER = f"{_SIZER}, container"
_RESOURCES = {"CPU": ("cpu_cores", "short"), "Memory": ("memory_bytes", "bytes")}
_STUCK = "InvalidSpec|ConflictingSizer|HistoryFailed|NoHistory|PartialHistory|Halted|Held"
"""As in TrimtabSizerStuck."""
_LINK = Page.SIZING.link(
    "Show this Sizer", namespace="${__data.fields.Namespace}", sizer="${__data.fields.Sizer}"
)


def _series(name: str, matchers: str = "") -> str:
    return f'trimtab_sizer_{name}{{namespace=~"$namespace", sizer=~"$sizer"{matchers}}}'


def _each(name: str, matchers: str = "", by: str = _SIZER) -> str:
    return gauge(_series(name, matchers), by)


def _request(family: str, size: str) -> str:
    return _each(family, f', size="{size}"', _CONTAINER)


def _total(family: str, size: str) -> str:
    """Over all pods. A request with no such size counts as it is, or a gap would look like a saving."""
    request = _request(family, size) + ("" if size == "present" else f" or {_request(family, 'present')}")
    return f"sum(({request}) * on ({_SIZER}) group_left () {_each('pods')})"


def _flag(condition: str) -> str:
    """1 for the Sizers that it selects, and 0 for the rest."""
    return f"({condition} or 0 * {_each('pods')})"


_IS_STUCK = _flag(_each("state", f', state=~"{_STUCK}"'))
_IS_MISSED = _flag("1 - " + _each("condition", ', condition="Admitting"'))


def dashboard() -> Dashboard:
    return board(
        Page.SIZING,
        "Requests against what history calls for. It needs the sizing role.",
        [
            any_of("namespace", "Namespace", "trimtab_sizer_info"),
            any_of("sizer", "Sizer", 'trimtab_sizer_info{namespace=~"$namespace"}'),
        ],
        {
            "Now": [_headlines(), [_sizers()]],
            "Requests": [_requests(), [_containers()]],
            "Changes": [_changes()],
        },
    )


def _headlines() -> list[Panel]:
    savings = [
        number(
            f"{title} to save",
            "Present less recommended requests, over all pods. Below zero, they ask for too little.",
            f"{_total(family, 'present')} - {_total(family, 'recommended')}",
            unit,
        )
        for title, (family, unit) in _RESOURCES.items()
    ]
    return [
        number(
            "Stuck",
            "Sizers that cannot read their spec or history, or cannot resize. Runbook: TrimtabSizerStuck.",
            f"sum({_IS_STUCK})",
            colours={0: "green", 1: "red"},
        ),
        number(
            "New pods not sized",
            "Sizers whose new pods get the template's requests. Runbook: TrimtabNewPodsNotSized.",
            f"sum({_IS_MISSED})",
            colours={0: "green", 1: "red"},
        ),
        number("Paused", "Paused or released Sizers.", f"sum({_each('paused')})", colours={1: "orange"}),
        number("Sizers", "Those chosen.", f"count({_each('pods')})"),
        *savings,
    ]


def _sizers() -> Panel:
    info = f"topk by ({_SIZER}) (1, {_each('info', by=f'{_SIZER}, target_kind, target_name, mode')})"
    state = f"topk by ({_SIZER}) (1, {_each('state', by=f'{_SIZER}, state')})"
    words = {
        0: ("OK", "green"),
        1: ("Paused", "orange"),
        2: ("New pods not sized", "red"),
        3: ("Stuck", "red"),
    }
    labels = {"namespace": "Namespace", "sizer": "Sizer", "target_kind": "Kind", "target_name": "Workload"}
    return table(
        "Every Sizer",
        "Click a name to see that one alone. `trimtab explain sizer/NAME` says why it is in this state.",
        f"{info} * on ({_SIZER}) group_left (state) {state}",
        labels | {"mode": "Mode", "state": "State"},
        [
            Column(
                "Health", f"3 * ({_IS_STUCK} > 0) or 2 * ({_IS_MISSED} > 0) or {_each('paused')}", words=words
            ),
            Column("Pods", _each("pods")),
            Column("At the target", _each("sized_pods")),
        ],
        ("Sizer", _LINK),
    ).height(8)


def _requests() -> list[Panel]:
    return [
        graph(
            f"{title} requested",
            "The newest pod's request, times the pods. The target is the recommendation within its bounds.",
            {size: _total(family, size) for size in ("present", "recommended", "target")},
            unit,
            colours={"present": "blue", "recommended": "green", "target": "purple"},
            dashed=["recommended"],
        )
        for title, (family, unit) in _RESOURCES.items()
    ]


def _containers() -> Panel:
    history = _each("history_seconds", by=_CONTAINER)
    sizes = [
        Column(f"{title} {size}", _request(family, size), unit)
        for title, (family, unit) in _RESOURCES.items()
        for size in ("present", "recommended", "target")
    ]
    killed = Column("OOM-killed at", _each("oom_killed_at_bytes", by=_CONTAINER), "bytes", {1: "orange"})
    return table(
        "Containers",
        "For one pod. A request with too little history has no recommendation, and one left alone no target.",
        history,
        {"namespace": "Namespace", "sizer": "Sizer", "container": "Container"},
        [*sizes, killed, Column("History", history, "dtdurations")],
        ("Sizer", _LINK),
    )


def _changes() -> list[Panel]:
    pods = graph(
        "Pods at the target",
        "In Recommend mode they stay apart, and in Initial mode they meet as pods are replaced.",
        {"pods": f"sum({_each('pods')})", "at the target": f"sum({_each('sized_pods')})"},
        colours={"pods": "text", "at the target": "green"},
    )
    changes = graph(
        "Resizes and evictions",
        "Those that the API server accepted.",
        {"{{action}}": events(_series("changes_total"), "action")},
        colours={"resized": "blue", "evicted": "orange"},
    )
    admissions = graph(
        "Admissions",
        "In the whole cluster, whichever Sizer is chosen. With `stale` or `failed`, the pod went unchanged.",
        {"{{result}}": events("trimtab_admissions_total", "result")},
        colours={"sized": "green", "unchanged": "text", "stale": "orange", "failed": "red"},
    )
    return [counts(pods), bars(changes), bars(admissions)]
