"""The flags of the commands that read history from Prometheus."""

from collections.abc import Callable
from typing import Any

import click

from trimtab.commands.parameters import FILE
from trimtab_core.times import format_duration, parse_duration

_DAY_SECONDS = 86_400

settings_flag = click.option(
    "--settings", type=FILE, help="trimtab's settings, with any credentials for --prometheus-url."
)


def prometheus_url_flag(*, required: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--prometheus-url", metavar="URL", required=required, help="Read the history from this server."
    )


def duration(least: float, most: float) -> dict[str, Any]:
    """The arguments of an option that gives seconds."""

    def spelt(limit: float) -> str:
        return f"{limit / _DAY_SECONDS:.0f}d" if limit > _DAY_SECONDS else format_duration(limit)

    def seconds(text: str) -> float:
        if not least <= (parsed := parse_duration(text)) <= most:
            raise ValueError(f"give a duration from {spelt(least)} to {spelt(most)}")
        return parsed

    return {"type": seconds, "metavar": "DURATION"}
