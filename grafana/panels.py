"""The kinds of panel, styled once. Red needs a person, orange deserves a look, and the rest is quiet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
Panel = stat.Panel | timeseries.Panel | statetimeline.Panel | tables.Panel
Colours = Mapping[float, str]
"""The colour from each value upward."""
Words = Mapping[int, tuple[str, str]]
"""The text and colour that stand for each value."""

_PALETTE = model.FieldColorModeId.PALETTE_CLASSIC


def number(
    title: str,
    description: str,
    query: str,
    unit: str = "short",
    colours: Colours | None = None,
    absent: str = "No data",
) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .with_target(_target(0, query).instant())
        .height(4)
        .unit(unit)
        .no_value(absent)
        .graph_mode(style.BigValueGraphMode.NONE)
        .color_mode(style.BigValueColorMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(_thresholds(colours or {}))
    )


def states(
    title: str, description: str, query: str, legend: str, words: Words, absent: str = "No data"
) -> stat.Panel:
    """A word for each series."""
    return (
        number(title, description, query, "none", absent=absent)
        .targets([_target(0, query).instant().legend_format(legend)])
        .text_mode(style.BigValueTextMode.VALUE_AND_NAME)
        .mappings(_mappings(words))
    )


def names(title: str, description: str, query: str, legend: str) -> stat.Panel:
    """Labels, in place of values."""
    return states(title, description, query, legend, {}).text_mode(style.BigValueTextMode.NAME)


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    colours: Mapping[str, str] | None = None,
    dashed: Sequence[str] = (),
) -> timeseries.Panel:
    """`queries` are by legend, and `colours` and `dashed` name series as the legend shows them."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .height(8)
        .unit(unit)
        .axis_soft_min(0)
        .line_width(2)
        .show_points(style.VisibilityMode.NEVER)
        .color_scheme(dashboard.FieldColor().mode(_PALETTE))
        .legend(_legend())
        .tooltip(
            common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
        )
    )
    for index, (legend, query) in enumerate(queries.items()):
        panel.with_target(_target(index, query).range().legend_format(legend))
    for name, colour in (colours or {}).items():
        panel.override_by_name(name, _properties({"color": {"mode": "fixed", "fixedColor": colour}}))
    for name in dashed:
        line = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}, "custom.lineWidth": 1}
        panel.override_by_name(name, _properties(line))
    return panel


def counts(panel: timeseries.Panel) -> timeseries.Panel:
    """Whole numbers change in steps."""
    return panel.decimals(0).line_interpolation(style.LineInterpolation.STEP_AFTER)


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)).fill_opacity(30)


def bars(panel: timeseries.Panel) -> timeseries.Panel:
    """For `queries.events`, with their totals in the legend."""
    return (
        stacked(panel)
        .draw_style(style.GraphDrawStyle.BARS)
        .fill_opacity(100)
        .decimals(0)
        .max_data_points(120)
        .legend(_legend().calcs(["sum"]))
    )


def timeline(
    title: str, description: str, query: str, legend: str, word: str, colour: str
) -> statetimeline.Panel:
    """A lane for each series, filled while it is 1."""
    return (
        statetimeline.Panel()
        .title(title)
        .description(description)
        .datasource(DATA_SOURCE)
        .with_target(_target(0, query).range().legend_format(legend))
        .height(6)
        .unit("none")
        .mappings(_mappings({0: ("No", "transparent"), 1: (word, colour)}))
        # With thresholds for its colours, this panel would pass over the mappings.
        .color_scheme(dashboard.FieldColor().mode(_PALETTE))
        .show_value(style.VisibilityMode.NEVER)
        .fill_opacity(80)
        .legend(_legend().show_legend(False))
    )


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    query: str
    unit: str = "short"
    colours: Colours = field(default_factory=dict)
    words: Words = field(default_factory=dict)


def table(
    title: str,
    description: str,
    identity: str,
    labels: Mapping[str, str],
    columns: Sequence[Column],
    link: tuple[str, dashboard.DashboardLink],
) -> tables.Panel:
    """A row for each series of `identity`, with the titles of its `labels`, and sorted by the first column.

    Grafana joins the queries on the labels that all of them have. `link` goes on the label of that title.
    """
    panel = tables.Panel().title(title).description(description).datasource(DATA_SOURCE).height(10)
    for index, query in enumerate([identity, *(column.query for column in columns)]):
        panel.with_target(_target(index, query).instant().format(PromQueryFormat.TABLE))
    values = {f"Value #{ref}": each.title for ref, each in zip(ascii_uppercase[1:], columns, strict=False)}
    titles = {**labels, **values}
    arrangement = {
        "excludeByName": {"Time": True, "Value #A": True},
        "indexByName": {name: index for index, name in enumerate(titles)},
        "renameByName": titles,
    }
    for column in columns:
        look = {
            "unit": column.unit,
            "thresholds": _thresholds(column.colours).build(),
            "mappings": _mappings(column.words),
            "custom.cellOptions": {"type": "color-text"},
        }
        panel.override_by_name(column.title, _properties(look))
    return (
        panel.with_transformation(model.DataTransformerConfig("merge", options={}))
        .with_transformation(model.DataTransformerConfig("organize", options=arrangement))
        .override_by_name(link[0], _properties({"links": [link[1].build()]}))
        .sort_by([common.TableSortByFieldState().display_name(columns[0].title).desc(True)])
        .filterable(True)
        .min_width(80)
        .no_value("-")
    )


def _target(index: int, query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[index]).datasource(DATA_SOURCE).expr(query)


def _legend() -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(style.LegendDisplayMode.LIST)
        .placement(style.LegendPlacement.BOTTOM)
    )


def _thresholds(colours: Colours) -> dashboard.ThresholdsConfig:
    scale = {-math.inf: "text", **colours}
    steps = [model.Threshold(None if start == -math.inf else start, each) for start, each in scale.items()]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def _mappings(words: Words) -> list[model.ValueMapping]:
    results = {str(value): model.ValueMappingResult(*look) for value, look in words.items()}
    return [model.ValueMap(results)] if results else []


def _properties(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(name, value) for name, value in values.items()]
