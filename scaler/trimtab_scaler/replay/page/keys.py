"""The colour and the shape that stand for a run, wherever it appears."""

from trimtab_scaler.replay.page.markup import Html, tag

_SHAPES = (
    "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0",
    "M0-7L7 5.5H-7Z",
    "M0-7L7 0 0 7-7 0Z",
    "M0 7L7-5.5H-7Z",
    "M-2.5-7h5v4.5H7v5H2.5V7h-5V2.5H-7v-5h4.5Z",
)
_SQUARE = "M-5.5-5.5h11v11h-11Z"


def colour(index: int, runs: int) -> str:
    """A class that sets `--run`. The baseline's is always the same."""
    return "baseline" if index == runs - 1 else f"run{index % len(_SHAPES)}"


def shape(index: int, runs: int) -> Html:
    outline = _SQUARE if index == runs - 1 else _SHAPES[index % len(_SHAPES)]
    return tag("path", d=outline, class_=f"shape {colour(index, runs)}")


def key(drawing: Html) -> Html:
    return tag("svg", drawing, viewBox="-9.5 -9.5 19 19", class_="key", aria_hidden="true")
