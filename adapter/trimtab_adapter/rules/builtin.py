"""The rules that apply when the user gives none. They follow Prometheus's naming conventions."""

from trimtab_adapter.rules.config import ResourceRulesConfig, RuleConfig
from trimtab_adapter.rules.rule import Rule, RuleSet, UsageRules
from trimtab_core.times import format_duration

_RESOURCES = {
    "overrides": {
        "namespace": {"resource": "namespaces"},
        "pod": {"resource": "pods"},
        "service": {"resource": "services"},
        "ingress": {"resource": "ingresses", "group": "networking.k8s.io"},
    }
}
# cAdvisor repeats each container in its pod's own series, so a plain sum would count it twice.
_APPLICATION_SERIES = '__name__!~"container_.*",namespace!=""'
_SELECTED = "<<.Series>>{<<.LabelMatchers>>}"
_PERCENTILES = (50, 90, 95, 99)


def builtin_rules(rate_window_seconds: float) -> RuleSet:
    window = format_duration(rate_window_seconds)
    return RuleSet(
        _rules(window, group_by=("<<.GroupBy>>",)),
        _rules(window, group_by=()),
        cadvisor_rules(rate_window_seconds),
    )


def _rules(window: str, group_by: tuple[str, ...]) -> tuple[Rule, ...]:
    def total(expression: str, *labels: str) -> str:
        kept = ",".join((*labels, *group_by))
        return f"sum by ({kept}) ({expression})" if kept else f"sum({expression})"

    def rule(title: str, series: str, name: dict[str, str], query: str) -> Rule:
        config = {
            "seriesQuery": f"{{{series},{_APPLICATION_SERIES}}}",
            "resources": _RESOURCES,
            "name": name,
            "metricsQuery": query,
        }
        return Rule.compile(f"built-in {title} rule", RuleConfig.model_validate(config))

    rate = f"rate({_SELECTED}[{window}])"
    return (
        rule("gauge", '__name__!~".+_(total|bucket|sum)"', {}, total(_SELECTED)),
        rule(
            "counter",
            '__name__=~".+_(total|count)"',
            {"matches": "^(.+?)(?:_total)?$", "as": "${1}_per_second"},
            total(rate),
        ),
        *(
            rule(
                f"p{percentile}",
                '__name__=~".+_bucket",le="+Inf"',
                {"matches": "^(.+)_bucket$", "as": f"${{1}}_p{percentile}"},
                f"histogram_quantile({percentile / 100}, {total(rate, 'le')})",
            )
            for percentile in _PERCENTILES
        ),
    )


def cadvisor_rules(rate_window_seconds: float) -> UsageRules:
    window = format_duration(rate_window_seconds)
    containers = '{<<.LabelMatchers>>,container!="",container!="POD"}'
    machine = '{<<.LabelMatchers>>,id="/"}'
    cpu = f"rate(container_cpu_usage_seconds_total{containers}[{window}])"
    node_cpu = f"rate(container_cpu_usage_seconds_total{machine}[{window}])"
    shared = {"resources": {"template": "<<.Resource>>"}, "containerLabel": "container"}
    config = {
        "cpu": {
            "nodeQuery": f"sum by (<<.GroupBy>>) ({node_cpu})",
            "containerQuery": f"sum by (<<.GroupBy>>) ({cpu})",
            **shared,
        },
        "memory": {
            "nodeQuery": f"max by (<<.GroupBy>>) (container_memory_working_set_bytes{machine})",
            # After a restart the old container's series lingers, and a sum would count both.
            "containerQuery": f"max by (<<.GroupBy>>) (container_memory_working_set_bytes{containers})",
            **shared,
        },
        "window": window,
    }
    return UsageRules.compile("built-in resourceRules", ResourceRulesConfig.model_validate(config))
