"""What `rules.default: true` means in prometheus-adapter's Helm chart: six rules that catch every series."""

from trimtab_core.documents import Document

_CONTAINERS = '{__name__=~"^container_.*",container!="POD",namespace!="",pod!=""}'
_THE_REST = '{namespace!="",__name__!~"^container_.*"}'


def default_rules(source: str) -> list[Document]:
    rules = [
        _rule(_CONTAINERS, "^container_(.*)_seconds_total$", "", rate=True),
        _rule(_CONTAINERS, "^container_(.*)_total$", "^container_.*_seconds_total$", rate=True),
        _rule(_CONTAINERS, "^container_(.*)$", "^container_.*_total$", rate=False),
        _rule(_THE_REST, "", ".*_total$", rate=False),
        _rule(_THE_REST, "^(.*)_total$", ".*_seconds_total", rate=True),
        _rule(_THE_REST, "^(.*)_seconds_total$", "", rate=True),
    ]
    return [Document(source, rule, prefix=("rules", "default", index)) for index, rule in enumerate(rules)]


def _rule(series_query: str, matches: str, excluded: str, *, rate: bool) -> dict[str, object]:
    resources: dict[str, object] = {"template": "<<.Resource>>"}
    selected = "<<.Series>>{<<.LabelMatchers>>}"
    if series_query == _CONTAINERS:
        resources = {"overrides": {label: {"resource": label} for label in ("namespace", "pod")}}
        selected = '<<.Series>>{<<.LabelMatchers>>,container!="POD"}'
    return {
        "seriesQuery": series_query,
        "seriesFilters": [{"isNot": excluded}] if excluded else [],
        "resources": resources,
        "name": {"matches": matches},
        "metricsQuery": f"sum({f'rate({selected}[5m])' if rate else selected}) by (<<.GroupBy>>)",
    }
