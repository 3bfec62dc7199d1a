"""HTML in which every plain string stays text."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True, slots=True)
class Html:
    source: str


def tag(name: str, /, *children: Html | str, **attributes: str | float) -> Html:
    """`class_` gives `class`, and `aria_label` gives `aria-label`. An empty attribute is left out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value != ""
    )
    return Html(f"<{name}{pairs}>{join(*children).source}</{name}>")


def join(*parts: Html | str) -> Html:
    return Html("".join(part.source if isinstance(part, Html) else escape(part) for part in parts))


def table(headings: list[str], rows: list[Html], *, label: str, class_: str = "") -> Html:
    head = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    return tag("table", head, tag("tbody", *rows), aria_label=label, class_=class_)
