"""Are pods getting nodes, and what do the nodes cost?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.board import Page, any_of, board
from grafana.panels import Column, Panel, bars, counts, graph, number, stacked, table, timeline
from grafana.queries import events, gauge, waiting_pods

_OURS = 'namespace=~"$namespace"'


def _series(name: str, matchers: str = "") -> str:
    return f'trimtab_node_group_{name}{{{_OURS}, node_group=~"$node_group"{matchers}}}'


def _each(name: str, by: str = "node_group") -> str:
    return gauge(_series(name), by)


def _nodes(state: str) -> str:
    return gauge(_series("nodes", f', state="{state}"'), "node_group")


def dashboard() -> Dashboard:
    return board(
        Page.NODES,
        "Waiting pods, node groups and their price. It needs the nodes role.",
        [
            any_of("namespace", "trimtab's namespace", "trimtab_pending_pods"),
            any_of("node_group", "Node group", f"trimtab_node_group_info{{{_OURS}}}"),
        ],
        {
            "Now": [_headlines(), [_groups()]],
            "Growing": [_growing(), [_back_offs()]],
            "Changes": [_changes()],
            "Cost": [_cost()],
        },
    )


def _headlines() -> list[Panel]:
    return [
        number(
            "Pods with no node",
            "In the whole cluster, whichever group is chosen. Runbook: TrimtabPodsPending.",
            waiting_pods(f", {_OURS}"),
            colours={0: "green", 1: "orange"},
        ),
        number(
            "Groups backed off",
            "Groups whose last launch failed, and that wait to retry. Runbook: TrimtabNodeGroupBackedOff.",
            f"sum({_each('backed_off')})",
            colours={0: "green", 1: "red"},
        ),
        number(
            "Groups at maximum",
            "Groups that may not grow.",
            f"sum({_each('target_nodes')} >= bool {_each('max_nodes')})",
            colours={0: "green", 1: "orange"},
        ),
        number(
            "Unready nodes",
            "Nodes that are not Ready, and machines that failed to join.",
            f"sum({_nodes('unready')})",
            colours={0: "green", 1: "orange"},
        ),
        number("Ready nodes", "Members of the chosen groups.", f"sum({_nodes('ready')})"),
        number(
            "Cost per hour",
            "In the currency of pricePerHour. Groups with no price are left out.",
            f"sum({_each('cost_per_hour')})",
            absent="No prices",
        ).decimals(2),
    ]


def _groups() -> Panel:
    words = {0: ("OK", "green"), 1: ("Paused", "orange"), 2: ("Backed off", "red")}
    state = f"2 * ({_each('backed_off')} == 1) or {_each('paused')}"
    labels = {"node_group": "Group", "provider": "Provider", "mode": "Mode", "capacity_type": "Capacity"}
    return table(
        "Node groups",
        "Click a name to see that group alone. `trimtab explain nodegroup/NAME` says why it is this size.",
        f"topk by (node_group) (1, {_each('info', ', '.join(labels))})",
        labels,
        [
            Column("State", state, words=words),
            Column("Ready", _nodes("ready")),
            Column("Launching", _nodes("launching"), colours={1: "blue"}),
            Column("Unready", _nodes("unready"), colours={1: "orange"}),
            Column("Removing", _nodes("removing"), colours={1: "purple"}),
            Column("Target", _each("target_nodes")),
            Column("Min", _each("min_nodes")),
            Column("Max", _each("max_nodes")),
            Column("Per hour", _each("cost_per_hour")),
        ],
        ("Group", Page.NODES.link("Show this group", node_group="${__data.fields.Group}")),
    ).height(8)


def _growing() -> list[Panel]:
    pending = graph(
        "Pods with no node, by outcome",
        "`awaiting_node` has one on its way, `no_group` fits no group that can grow, `only_observed` needs "
        "a group that trimtab may not change, and `other` is meant to bring none.",
        {"{{outcome}}": gauge(f"trimtab_pending_pods{{{_OURS}}}", "outcome")},
        colours={"awaiting_node": "blue", "no_group": "red", "only_observed": "orange", "other": "text"},
    )
    nodes = graph(
        "Nodes, by state",
        "Summed over the chosen groups.",
        {"{{state}}": f"sum by (state) ({_each('nodes', 'node_group, state')})"},
        colours={"ready": "green", "launching": "blue", "unready": "orange", "removing": "purple"},
    )
    room = graph(
        "Size against maximum",
        "Each group's target as a share of its maxSize. At 100% it cannot grow.",
        {"{{node_group}}": f"{_each('target_nodes')} / ({_each('max_nodes')} > 0)"},
        "percentunit",
    )
    return [counts(stacked(pending)), counts(stacked(nodes)), counts(room).axis_soft_max(1)]


def _back_offs() -> Panel:
    return timeline(
        "Back-offs",
        "After a stock-out, a quota error or a machine that never joined, other groups grow instead.",
        _each("backed_off"),
        "{{node_group}}",
        "Backed off",
        "red",
    )


def _changes() -> list[Panel]:
    resizes = graph(
        "Scale events",
        "Requests that the provider accepted. One may be for many machines.",
        {"{{direction}}": events(_series("scale_events_total"), "direction")},
        colours={"up": "blue", "down": "purple"},
    )
    evictions = graph(
        "Evictions",
        "A refusal, by a disruption budget or a busy API server, is tried again. A failure is final.",
        {"{{result}}": events(_series("evictions_total"), "result")},
        colours={"evicted": "green", "refused": "orange", "failed": "red"},
    )
    return [bars(resizes), bars(evictions)]


def _cost() -> list[Panel]:
    cost = _each("cost_per_hour")
    kinds = f"topk by (node_group) (1, {_each('info', 'node_group, capacity_type')})"
    by_group = graph(
        "Cost per hour, by group",
        "From each NodeGroup's pricePerHour, and not from the cloud's bill.",
        {"{{node_group}}": cost},
    )
    by_kind = graph(
        "Cost per hour, by capacity type",
        "A move from Spot to OnDemand is usually a fallback after a stock-out.",
        {"{{capacity_type}}": f"sum by (capacity_type) ({kinds} * on (node_group) group_left () {cost})"},
    )
    return [stacked(counts(panel)).decimals(2).no_value("No prices") for panel in (by_group, by_kind)]
