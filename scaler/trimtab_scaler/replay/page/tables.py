"""The figures of a replay, readable without a script."""

from collections.abc import Sequence

from trimtab_core.times import format_time
from trimtab_scaler.replay.figures import change, duration, moment, number, percent, target
from trimtab_scaler.replay.page.keys import key, shape
from trimtab_scaler.replay.page.markup import Html, join, table, tag
from trimtab_scaler.replay.page.shortfalls import Shortfall
from trimtab_scaler.replay.result import Replay

_LISTED = 5


def run_name(replay: Replay, index: int) -> Html:
    return tag(
        "span", key(shape(index, len(replay.runs))), tag("bdi", replay.runs[index].name), class_="name"
    )


def runs_table(replay: Replay) -> Html:
    baseline = replay.runs[-1].score
    rows = []
    for index, run in enumerate(replay.runs):
        score = run.score
        is_baseline = index == len(replay.runs) - 1
        objective = (
            tag("small", "✓ within objective")
            if score.unserved <= replay.objective
            else tag("small", "✕ over objective", class_="missed")
        )
        cells = (
            (number(score.pod_hours), _difference(score.pod_hours, baseline.pod_hours, is_baseline)),
            (percent(score.unserved), objective),
            (
                number(score.changes_a_day),
                _difference(score.changes_a_day, baseline.changes_a_day, is_baseline),
            ),
        )
        figures = (tag("td", tag("b", figure), " ", remark) for figure, remark in cells)
        rows.append(tag("tr", tag("th", run_name(replay, index), scope="row"), *figures))
    return table(["Run", "Pod-hours", "Unserved load", "Changes a day"], rows, label="Runs", class_="runs")


def _difference(value: float, baseline: float, is_baseline: bool) -> Html:
    if is_baseline:
        return tag("small", "baseline")
    if value == baseline:
        return tag("small", "same")
    by = f"{change(value, baseline)} " if baseline else ""
    return tag("small", by, "fewer" if value < baseline else "more")


def shortfalls_table(replay: Replay, index: int, found: Sequence[Shortfall]) -> Html:
    heading = tag("h3", run_name(replay, index))
    if not found:
        return tag(
            "div",
            heading,
            tag("p", "None: ready pods covered the load at every scored step.", class_="aside"),
        )
    rows = [_shortfall_row(replay, shortfall) for shortfall in found[:_LISTED]]
    if rest := found[_LISTED:]:
        together = _aligned_percent(sum(shortfall.unserved for shortfall in rest))
        rows.append(
            tag("tr", tag("td", f"{len(rest):,} more", colspan=3), tag("td", together), class_="rest")
        )
    headings = ["Began (UTC)", "Lasted", "Short by", "Unserved"]
    return tag("div", heading, table(headings, rows, label=f"Shortfalls of {replay.runs[index].name}"))


def _shortfall_row(replay: Replay, shortfall: Shortfall) -> Html:
    began, ended = (replay.start + step * replay.period_seconds for step in (shortfall.first, shortfall.end))
    link = tag("a", moment(began), href=f"#{format_time(began)}/{format_time(ended)}")
    depth = f"{shortfall.depth:.0%}" if shortfall.depth >= 0.01 else "<1%"
    figures = (duration(ended - began), depth, _aligned_percent(shortfall.unserved))
    return tag(
        "tr", tag("th", link, scope="row"), *(tag("td", figure) for figure in figures), class_="shortfall"
    )


def _aligned_percent(share: float) -> str:
    return f"{share:.4%}" if share >= 1e-6 else percent(share)


def suggestion(replay: Replay) -> Html:
    plain, objective = replay.suggested, replay.objective
    if plain is None:
        return tag(
            "p",
            f"None of the settings tried keeps unserved load within {percent(objective)}.",
            class_="aside",
        )
    rows = {
        "Target utilisation" if replay.request else "Target for one pod": target(
            plain.target, replay.request
        ),
        "Scale-down window": duration(plain.window_seconds),
        "Minimum replicas": str(plain.min_replicas),
        "Pod-hours": number(plain.score.pod_hours),
        "Unserved load": percent(plain.score.unserved),
        "Changes a day": number(plain.score.changes_a_day),
    }
    body = (tag("tr", tag("th", name, scope="row"), tag("td", value)) for name, value in rows.items())
    return join(
        tag("p", "The cheapest settings that meet the objective, chosen in hindsight.", class_="aside"),
        tag("table", tag("tbody", *body), aria_label="Suggested plain HPA"),
    )
