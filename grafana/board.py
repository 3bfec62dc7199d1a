"""What surrounds the panels: a dashboard's identity, variables, links and layout."""

import itertools
from collections.abc import Mapping, Sequence
from enum import Enum

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from grafana.panels import DATA_SOURCE, Panel

_COLUMNS = 24
Line = Sequence[Panel]
"""Panels side by side, of equal width."""


class Page(Enum):
    """Bookmarks and links hold the uid, which is made from the name. Do not rename one."""

    FLEET = "Fleet"
    WORKLOAD = "Workload"
    NODES = "Nodes and cost"
    SIZING = "Right-sizing"
    ADAPTER = "Adapter health"

    @property
    def uid(self) -> str:
        return f"trimtab-{self.name.lower()}"

    def link(self, title: str, **variables: str) -> dashboard.DashboardLink:
        chosen = "".join(f"&var-{name}={value}" for name, value in variables.items())
        url = f"/d/{self.uid}?${{datasource:queryparam}}&${{__url_time_range}}{chosen}"
        return dashboard.DashboardLink(title).url(url)


def one_of(name: str, label: str, series: str) -> dashboard.QueryVariable:
    """A choice among the values of the label `name`. Grafana leaves it as it is, so match it with `=`."""
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def any_of(name: str, label: str, series: str) -> dashboard.QueryVariable:
    """Grafana escapes these values as a regular expression, so match them with `=~`."""
    everything = model.VariableOption(selected=True, text="All", value="$__all")
    return one_of(name, label, series).multi(True).include_all(True).all_value(".*").current(everything)


def board(
    page: Page,
    description: str,
    variables: Sequence[dashboard.QueryVariable],
    sections: Mapping[str, Sequence[Line]],
    annotations: Sequence[dashboard.AnnotationQuery] = (),
) -> model.Dashboard:
    built = (
        dashboard.Dashboard(f"trimtab / {page.value}")
        .uid(page.uid)
        .description(description)
        .tags(["trimtab"])
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .links([other.link(other.value) for other in Page if other is not page])
        .annotations(list(annotations))
    )
    for variable in variables:
        built.with_variable(variable)
    ids = itertools.count(1)
    for title, lines in sections.items():
        built.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                built.with_panel(panel.id(next(ids)).span(_COLUMNS // len(line)))
    return built.build()
