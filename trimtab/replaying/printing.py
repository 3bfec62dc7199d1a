"""A replay as a table, as data, and step by step."""

import math
import shutil
import sys
import textwrap
from typing import Any

import click

from trimtab.output import Table, plain, say
from trimtab.replaying.options import Options
from trimtab.yaml_text import yaml_text
from trimtab_core.quantities import format_milli
from trimtab_core.times import format_duration, format_time
from trimtab_scaler.replay.figures import duration, number, percent
from trimtab_scaler.replay.result import PlainHpa, Replay, Score


def print_table(replay: Replay) -> None:
    period, steps = replay.period_seconds, len(replay.load)
    facts = (
        ("Load:", f"{replay.metric}, from {replay.source}"),
        (
            "Time:",
            f"{format_time(replay.start)} to {format_time(_time(replay, steps))}, every {duration(period)}",
        ),
        ("Scored:", f"the last {duration((steps - replay.scored_from) * period)}"),
        (
            "A pod:",
            f"serves {number(replay.capacity)}, and starts in {format_duration(replay.startup_seconds)}",
        ),
    )
    Table().print(facts)
    say("")
    scores = [(run.name, run.score) for run in replay.runs]
    scores += [("best plain HPA", replay.suggested.score)] if replay.suggested else []
    stock = replay.runs[-1].score
    header = ("NAME", "POD-HOURS", "VS STOCK", "UNSERVED", "CHANGES/DAY")
    Table(header).print((name, *_cells(score, stock)) for name, score in scores)
    say("")
    _print_suggestion(replay)
    if notes := all_notes(replay):
        say("")
    for note in notes:
        _paragraph(note, "- ")


def all_notes(replay: Replay) -> list[str]:
    """One that several runs share is said once."""
    names: dict[str, list[str]] = {}
    for run in replay.runs:
        for note in run.notes:
            names.setdefault(note, []).append(run.name)
    return [*replay.notes, *(f"{', '.join(whose)}: {note}" for note, whose in names.items())]


def _cells(score: Score, stock: Score) -> tuple[str, ...]:
    return (
        f"{score.pod_hours:,.{0 if stock.pod_hours >= 100 else 2}f}",
        f"{score.pod_hours / stock.pod_hours - 1:+.1%}",
        percent(score.unserved),
        f"{score.changes_a_day:.0f}",
    )


def _print_suggestion(replay: Replay) -> None:
    objective = f"{replay.objective * 100:g}%"
    if replay.suggested is None:
        _paragraph(
            f"No plain HPA within maxReplicas leaves at most {objective} unserved. The least is "
            f"{percent(replay.frontier[-1].score.unserved)}."
        )
        return
    _paragraph(
        f"The best plain HPA is the cheapest on {replay.metric} alone that leaves at most {objective} "
        "unserved, chosen in hindsight:"
    )
    settings = yaml_text(_settings(replay.suggested, replay.request), compact=True, width=80)
    click.echo(textwrap.indent(settings, "  "), nl=False)


def _paragraph(text: str, bullet: str = "") -> None:
    """Wrapped for people, and whole for grep."""
    line = bullet + plain(text)
    if sys.stdout.isatty():
        width = min(110, shutil.get_terminal_size().columns)
        line = textwrap.fill(line, width, subsequent_indent=" " * len(bullet), break_on_hyphens=False)
    click.echo(line)


def _settings(hpa: PlainHpa, request: float | None) -> dict[str, Any]:
    """In the manifest's own terms."""
    target: dict[str, Any]
    if request:
        target = {"type": "Utilization", "averageUtilization": round(100 * hpa.target / request)}
    else:
        written = f"{hpa.target:.15g}" if hpa.target >= 1 else format_milli(round(hpa.target * 1000))
        target = {"type": "AverageValue", "averageValue": written}
    return {
        "minReplicas": hpa.min_replicas,
        "target": target,
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": hpa.window_seconds}},
    }


def summary(replay: Replay, options: Options) -> dict[str, Any]:
    def plain_hpa(hpa: PlainHpa) -> dict[str, Any]:
        return _settings(hpa, replay.request) | _figures(hpa.score)

    return {
        "source": replay.source,
        "generated": options.sample,
        "metric": replay.metric,
        "start": format_time(replay.start),
        "scoredFrom": format_time(_time(replay, replay.scored_from)),
        "end": format_time(_time(replay, len(replay.load))),
        "periodSeconds": replay.period_seconds,
        "startupSeconds": replay.startup_seconds,
        "lagSeconds": options.lag,
        "capacity": replay.capacity,
        "maxUnserved": replay.objective,
        "runs": [{"name": run.name, **_figures(run.score), "notes": list(run.notes)} for run in replay.runs],
        "suggested": plain_hpa(replay.suggested) if replay.suggested else None,
        "notes": list(replay.notes),
    }


def _figures(score: Score) -> dict[str, float]:
    return {"podHours": score.pod_hours, "unserved": score.unserved, "changesPerDay": score.changes_a_day}


def print_steps(replay: Replay) -> None:
    """Of the first run, warm-up included."""
    rows = (
        f"{_time(replay, step):.15g},{'' if math.isnan(load) else f'{load:.15g}'},{count}"
        for step, (load, count) in enumerate(
            zip(replay.load.tolist(), replay.runs[0].replicas.tolist(), strict=True)
        )
    )
    click.echo("\n".join(("timestamp,load,replicas", *rows)))


def _time(replay: Replay, step: int) -> float:
    return replay.start + step * replay.period_seconds
