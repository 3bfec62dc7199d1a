"""Filling in `assets/page.html`."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import numpy as np

from trimtab_scaler.replay.figures import duration, moment, number
from trimtab_scaler.replay.page.keys import colour
from trimtab_scaler.replay.page.markup import Html, join, tag
from trimtab_scaler.replay.page.series import series
from trimtab_scaler.replay.page.shortfalls import shortfalls
from trimtab_scaler.replay.page.tables import run_name, runs_table, shortfalls_table, suggestion
from trimtab_scaler.replay.page.tradeoff import tradeoff
from trimtab_scaler.replay.page.verdict import verdict
from trimtab_scaler.replay.result import Replay

_POLICY = "default-src 'none'; img-src data:; style-src {style}; script-src {script}"
_SCRIPTS = ("series.js", "labels.js", "view.js", "drawing.js", "readout.js", "controls.js")


def render(replay: Replay) -> str:
    """The page, to be saved as UTF-8."""
    found = [shortfalls(replay, run) for run in replay.runs]
    said = verdict(replay)
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    parts: dict[str, Html | str] = {
        "policy": _POLICY.format(style=_digest(style), script=_digest(script)),
        "style": Html(style),
        "script": Html(script),
        "series": Html(series(replay, found)),
        "metric": replay.metric,
        "source": replay.source,
        "headline": said.headline,
        "detail": said.detail,
        "runs": runs_table(replay),
        "gap_key": tag("li", tag("span", class_="key gap"), "No data") if np.isnan(replay.load).any() else "",
        "toggles": join(*(_toggle(replay, index) for index in range(len(replay.runs)))),
        "shortfalls": join(*(shortfalls_table(replay, *each) for each in enumerate(found))),
        "tradeoff": tradeoff(replay),
        "suggestion": suggestion(replay),
        "notes": _notes(replay),
        "facts": _facts(replay),
    }
    page = Template(_asset("page.html")).substitute({name: join(part).source for name, part in parts.items()})
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _toggle(replay: Replay, index: int) -> Html:
    style = f"toggle {colour(index, len(replay.runs))}"
    return tag(
        "li", tag("button", run_name(replay, index), class_=style, aria_pressed="true", title="Show or hide")
    )


def _notes(replay: Replay) -> Html:
    groups = [(tag("h3", run_name(replay, index)), run.notes) for index, run in enumerate(replay.runs)]
    lists = [
        join(heading, tag("ul", *(tag("li", note) for note in notes)))
        for heading, notes in [(join(), replay.notes), *groups]
        if notes
    ]
    return tag("section", tag("h2", "Notes"), *lists, class_="notes") if lists else join()


def _facts(replay: Replay) -> Html:
    period, steps = replay.period_seconds, len(replay.load)
    began, ended = (moment(replay.start + step * period, year=True) for step in (replay.scored_from, steps))
    gaps = int(np.isnan(replay.load).sum())
    facts = {
        "Source": replay.source,
        "Metric": replay.metric,
        "Scored": f"{began} to {ended} UTC ({duration((steps - replay.scored_from) * period)})",
        "History before that": duration(replay.scored_from * period) if replay.scored_from else "none",
        "Without data": duration(gaps * period) if gaps else "none",
        "One ready pod serves": number(replay.capacity),
        "A pod starts in": duration(replay.startup_seconds),
        "A decision every": duration(period),
    }
    return join(*(join(tag("dt", name), tag("dd", value)) for name, value in facts.items()))
