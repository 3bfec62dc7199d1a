"""Cost against unserved load, as SVG placed in percentages: it fits any width, and text keeps its size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trimtab_scaler.replay.figures import duration, number, percent, target
from trimtab_scaler.replay.page.keys import key, shape
from trimtab_scaler.replay.page.markup import Html, join, tag
from trimtab_scaler.replay.result import PlainHpa, Replay, Score

_LEAST_DECADE = -6
_ZERO_AT, _LOG_FROM, _LOG_TO = 3, 19, 97  # zero has no logarithm, so it has a column of its own
_RING = tag("circle", r=8.5, class_="ring")


@dataclass(frozen=True, slots=True)
class _Axes:
    decades: range
    costs: Sequence[float]
    has_zero: bool

    def x(self, unserved: float) -> float:
        if not unserved:
            return _ZERO_AT
        left = _LOG_FROM if self.has_zero else _ZERO_AT
        along = max(0, math.log10(unserved) - self.decades[0]) / (len(self.decades) - 1)
        return round(left + along * (_LOG_TO - left), 2)

    def y(self, cost: float) -> float:
        return round(100 * (self.costs[-1] - cost) / (self.costs[-1] - self.costs[0]), 2)


def tradeoff(replay: Replay) -> Html:
    scores = [run.score for run in replay.runs] + ([replay.suggested.score] if replay.suggested else [])
    decades = _decades([replay.objective, *(score.unserved for score in scores)])
    frontier = [
        plain
        for plain in replay.frontier
        if not plain.score.unserved or decades[0] <= math.log10(plain.score.unserved) <= decades[-1]
    ]
    scores += [plain.score for plain in frontier]
    has_zero = not (replay.objective and all(score.unserved for score in scores))
    axes = _Axes(decades, _cost_ticks([score.pod_hours for score in scores]), has_zero)

    runs = [(shape(index, len(replay.runs)), run.name, run.score) for index, run in enumerate(replay.runs)]
    if replay.suggested:
        runs.append((_RING, "Suggested plain HPA", replay.suggested.score))
    legend = [tag("li", key(drawing), name) for drawing, name, _ in runs]
    if frontier:
        legend.append(tag("li", key(tag("path", d="M-9 0H9", class_="frontier")), "Best plain HPAs"))
    plot = tag(
        "svg",
        tag("rect", width=f"{axes.x(replay.objective)}%", height="100%", class_="within"),
        *_grid(axes),
        *_objective(axes, replay.objective),
        *_frontier(axes, frontier, replay.request),
        *(_point(axes, *run) for run in reversed(runs)),
        role="img",
        aria_label="Pod-hours against unserved load. The tables have the same figures.",
    )
    return join(tag("ul", *legend, class_="legend"), tag("div", plot, class_="tradeoff"))


def _decades(shares: Sequence[float]) -> range:
    """Powers of ten around the shares, with room for the frontier on both sides."""
    powers = [max(math.log10(share), _LEAST_DECADE) for share in shares if share] or [-3]
    low, high = math.floor(min(powers) - 0.7), math.ceil(max(powers) + 0.5)
    return range(max(low, _LEAST_DECADE), min(high, 0) + 1)


def _cost_ticks(costs: Sequence[float]) -> list[float]:
    margin = max(max(costs) - min(costs), max(costs) / 10) / 20 or 1
    low, high = max(0, min(costs) - margin), max(costs) + margin
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= high - low)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _grid(axes: _Axes) -> Iterator[Html]:
    for cost in axes.costs:
        y = f"{axes.y(cost)}%"
        yield tag("line", x2="100%", y1=y, y2=y, class_="grid")
        yield tag("text", number(cost), x=-8, y=y, dy=4, text_anchor="end")
    shares = [10.0**decade for decade in axes.decades]
    for index, share in enumerate([0.0] * axes.has_zero + shares):
        x = f"{axes.x(share)}%"
        is_crowded = len(shares) > 4 and index % 2
        yield tag("line", x1=x, x2=x, y2="100%", class_="grid")
        yield tag(
            "text",
            percent(share),
            x=x,
            y="100%",
            dy=18,
            class_="middle wide" if is_crowded else "middle",
        )
    if axes.has_zero:
        yield tag("rect", x=f"{(_ZERO_AT + _LOG_FROM) / 2}%", y=-1, width=6, height="101%", class_="break")
    yield tag("text", "Pod-hours", x=-52, y=-20, class_="title")
    yield tag("text", "Unserved load (log scale)", x="50%", y="100%", dy=40, class_="middle title")


def _objective(axes: _Axes, objective: float) -> Iterator[Html]:
    x = f"{axes.x(objective)}%"
    yield tag("line", x1=x, x2=x, y2="100%", class_="objective")
    anchor = "start" if axes.x(objective) < 35 else "middle" if axes.x(objective) < 75 else "end"
    yield tag("text", f"Objective {percent(objective)}", x=x, y=-6, text_anchor=anchor, class_="title")


def _frontier(axes: _Axes, frontier: Sequence[PlainHpa], request: float | None) -> Iterator[Html]:
    joined = [plain.score for plain in frontier if plain.score.unserved]  # no line crosses the axis's break
    points = " ".join(f"{axes.x(score.unserved)},{axes.y(score.pod_hours)}" for score in joined)
    line = tag("polyline", points=points, class_="frontier")
    yield tag("svg", line, viewBox="0 0 100 100", preserveAspectRatio="none")
    for plain in frontier:
        settings = (
            f"Target {target(plain.target, request)}, scale-down window {duration(plain.window_seconds)}, "
            f"minimum {plain.min_replicas}"
        )
        yield _point(axes, tag("circle", r=1.5, class_="dot"), settings, plain.score)


def _point(axes: _Axes, drawing: Html, name: str, score: Score) -> Html:
    title = tag("title", f"{name}: {number(score.pod_hours)} pod-hours, {percent(score.unserved)} unserved")
    return tag("svg", title, drawing, x=f"{axes.x(score.unserved)}%", y=f"{axes.y(score.pod_hours)}%")
