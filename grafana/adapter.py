"""Is trimtab itself well, and if not, is it trimtab or Prometheus?"""

import math

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.board import Page, any_of, board
from grafana.panels import Panel, graph, number, stacked, states, timeline
from grafana.queries import gauge, quantile, rate, share

_CHOSEN = 'namespace=~"$namespace", instance=~"$instance"'
_REPLICAS = f"group by (job, instance) (trimtab_build_info{{{_CHOSEN}}})"
_REQUESTS = "trimtab_adapter_request_duration_seconds"
_CALLS = "trimtab_prometheus_request_duration_seconds"


def _series(name: str, matchers: str = "") -> str:
    return f"{name}{{{_CHOSEN}{matchers}}}"


def _share(counter: str, part: str) -> str:
    return share(rate(_series(counter, f", {part}")), rate(_series(counter)))


def _latencies(histogram: str, by: str) -> dict[str, str]:
    return {
        f"{{{{{by}}}}} p{percent}": quantile(percent / 100, histogram, f'{_CHOSEN}, {by}!=""', by)
        for percent in (50, 99)
    }


def dashboard() -> Dashboard:
    return board(
        Page.ADAPTER,
        "The metrics APIs, the calls to Prometheus behind them, and the loops.",
        [
            any_of("namespace", "trimtab's namespace", "trimtab_build_info"),
            any_of("instance", "Replica", 'trimtab_build_info{namespace=~"$namespace"}'),
        ],
        {
            "Now": [_headlines(), _setup()],
            "Requests to the metrics APIs": [_requests()],
            "Calls to Prometheus": [_calls()],
            "Loops": [_loops()],
            "Processes": [_processes()],
        },
    )


def _headlines() -> list[Panel]:
    return [
        number(
            "Replicas",
            "The trimtab processes that Prometheus can scrape, of all roles.",
            f"count({_REPLICAS})",
            colours={-math.inf: "red", 1: "orange", 2: "green"},
            absent="None",
        ),
        number(
            "Requests that fail",
            "The share of requests to the metrics APIs that get a 5xx. `trimtab doctor` finds the cause.",
            _share(f"{_REQUESTS}_count", 'code=~"5.."'),
            "percentunit",
            {0: "green", 0.01: "orange", 0.05: "red"},
            absent="No requests",
        ),
        number(
            "Prometheus calls that fail",
            "The share that get an error, or no answer in time.",
            _share(f"{_CALLS}_count", 'outcome="failed"'),
            "percentunit",
            {0: "green", 0.01: "orange", 0.05: "red"},
            absent="No calls",
        ),
        number(
            "Certificate expires in",
            "The soonest of the replicas' serving certificates. Runbook: TrimtabCertificateExpiring.",
            f"min({_series('trimtab_serving_certificate_expiry_timestamp_seconds')}) - time()",
            "s",
            {-math.inf: "red", 7 * 86400: "green"},
        ),
    ]


def _setup() -> list[Panel]:
    return [
        states(
            "APIServices",
            "Whether each API that trimtab is set to register points at it, or at another server.",
            gauge(_series("trimtab_api_service_held"), "api_service"),
            "{{api_service}}",
            {0: ("Not held", "orange"), 1: ("Held", "green")},
            absent="Not registered by trimtab",
        ),
        states(
            "Reloaded files",
            "A refused file leaves the last good one in use. Runbook: TrimtabReloadFailed.",
            f"min by (config) ({_series('trimtab_config_last_reload_successful')})",
            "{{config}}",
            {0: ("Refused", "red"), 1: ("Loaded", "green")},
            absent="None",
        ),
    ]


def _requests() -> list[Panel]:
    count = _series(f"{_REQUESTS}_count")
    return [
        stacked(
            graph(
                "Requests, by status",
                "A 404 is an unknown metric, or an object with no series. A 403 is the caller's RBAC.",
                {"{{code}}": rate(count, "code")},
                "reqps",
                {"200": "green", "404": "orange", "500": "red", "503": "dark-red"},
            )
        ),
        graph(
            "Request latency",
            "By API group. If calls to Prometheus are as slow, the cause is there.",
            _latencies(_REQUESTS, "group"),
            "s",
        ),
        graph(
            "Requests, by replica",
            "Every replica serves. The API server keeps its connections, so the shares may be uneven.",
            {"{{instance}}": rate(count, "instance")},
            "reqps",
        ),
    ]


def _calls() -> list[Panel]:
    return [
        stacked(
            graph(
                "Calls, by outcome",
                "From the adapter and the loops. Empty, partial and failed answers shrink nothing.",
                {"{{outcome}}": rate(_series(f"{_CALLS}_count"), "outcome")},
                "reqps",
                {"values": "green", "empty": "yellow", "partial": "orange", "failed": "red"},
            )
        ),
        graph("Call latency", "By kind of call.", _latencies(_CALLS, "call"), "s"),
        graph(
            "Work saved",
            "The share of lookups that the cache answers, and of reads that share a query with others. "
            "The replica loop wants new data on every pass, so it mostly misses.",
            {
                "cache hits": _share("trimtab_cache_lookups_total", 'result="hit"'),
                "batched reads": _share("trimtab_metric_reads_total", 'way="batched"'),
            },
            "percentunit",
        ).max(1),
    ]


def _loops() -> list[Panel]:
    passes = "trimtab_reconcile_duration_seconds"
    return [
        timeline(
            "Who leads",
            "One replica for each role. Frequent changes mean restarts, or a slow API server.",
            gauge(_series("trimtab_leader"), "role, instance"),
            "{{role}} {{instance}}",
            "Leading",
            "green",
        ).height(8),
        graph(
            "Length of a pass",
            "A pass that outlasts --period delays the next decision.",
            _latencies(passes, "controller"),
            "s",
        ),
        graph(
            "Passes that fail",
            "The share of passes that end in an error, which the leader logs.",
            {
                "{{controller}}": share(
                    rate(_series("trimtab_reconcile_errors_total"), "controller"),
                    rate(_series(f"{passes}_count"), "controller"),
                )
            },
            "percentunit",
        ).axis_soft_max(0.1),
    ]


def _processes() -> list[Panel]:
    # Many programs export `process_*`.
    ours = f"and on (job, instance) {_REPLICAS}"
    return [
        graph(
            "CPU",
            "As a share of one core, which is all that a replica's event loop can use. "
            "The node planner, a child process, is left out.",
            {"{{instance}}": f"{rate(_series('process_cpu_seconds_total'), 'job, instance')} {ours}"},
            "percentunit",
        ),
        graph(
            "Memory",
            "Resident memory. The node planner, a child process, is left out.",
            {"{{instance}}": f"{_series('process_resident_memory_bytes')} {ours}"},
            "bytes",
        ),
    ]
