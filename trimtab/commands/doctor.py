from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from trimtab.commands.history_flags import settings_flag
from trimtab.commands.parameters import FILE, Scope, cluster_flags, complete_name, output_flag

if TYPE_CHECKING:
    from trimtab.operating.store import Stores

_SPELLINGS = {
    "hpa": "hpa",
    "horizontalpodautoscaler": "hpa",
    "autoscaler": "autoscaler",
}
_KINDS = {"hpa": "HorizontalPodAutoscaler", "autoscaler": "Autoscaler"}


def _split(text: str) -> tuple[str | None, str]:
    spelling, slash, name = text.rpartition("/")
    return _SPELLINGS.get(spelling.lower().partition(".")[0].removesuffix("s")) if slash else "", name


def _subject(text: str) -> tuple[str, str]:
    """The kind, which is empty for either, and the name."""
    kind, name = _split(text)
    if kind is None or not name:
        raise ValueError(f"got {text!r}. Give NAME, hpa/NAME or autoscaler/NAME, and the namespace with -n")
    return kind, name


def _complete(ctx: click.Context, _param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    typed, _ = _split(incomplete)
    return complete_name(ctx, incomplete, *(kind for short, kind in _KINDS.items() if typed in ("", short)))


@click.command()
@click.argument(
    "subject",
    metavar="[NAME | hpa/NAME | autoscaler/NAME]",
    required=False,
    type=_subject,
    shell_complete=_complete,
)
@click.option("--prometheus-url", metavar="URL", help="The default is the adapter's, found in the cluster.")
@click.option("--rules", type=FILE, help="The adapter's rules. The default is its mounted ConfigMap.")
@settings_flag
@output_flag
@cluster_flags
def doctor(
    *,
    scope: Scope,
    subject: tuple[str, str] | None,
    prometheus_url: str | None,
    rules: Path | None,
    settings: Path | None,
    output: str | None,
) -> None:
    """Find why an HPA or an Autoscaler has no metric, and say how to fix it.

    It changes nothing, and exits 1 if anything is broken.
    """
    from trimtab.doctor.finding.installations import Given
    from trimtab.doctor.visit import visit
    from trimtab.operating.running import operate

    kind, name = subject or ("", "")
    broken = False

    async def work(stores: "Stores") -> None:
        nonlocal broken
        broken = await visit(stores, kind, name, Given.read(prometheus_url, rules, settings), output)

    operate(scope, work)
    if broken:
        raise SystemExit(1)
