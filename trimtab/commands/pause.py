import click

from trimtab.commands.parameters import Scope, autoscaler_name, cluster_flags, require_names_or_all
from trimtab_core.times import parse_duration

_MAX_REPLICAS = 999_999_999  # the most that the annotation is read as
_MAX_SECONDS = 365 * 86400


def _length(text: str) -> float:
    seconds = parse_duration(text)
    if not 1 <= seconds <= _MAX_SECONDS:
        raise ValueError("must be from 1s to 1y. Leave it out to pause until `trimtab resume`")
    return seconds


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, type=autoscaler_name)
@click.option(
    "--all", "everything", is_flag=True, help="Every Autoscaler in the namespace, or with -A, anywhere."
)
@click.option(
    "--replicas",
    type=click.IntRange(0, _MAX_REPLICAS),
    metavar="N",
    help="Go to this count and hold it. With --scale-down-only, it is a floor.",
)
@click.option("--scale-down-only", is_flag=True, help="Only stop the count from falling.")
@click.option("--for", "seconds", type=_length, metavar="DURATION", help="Resume by itself, after 2h say.")
@cluster_flags
def pause(
    *,
    scope: Scope,
    names: tuple[str, ...],
    everything: bool,
    replicas: int | None,
    scale_down_only: bool,
    seconds: float | None,
) -> None:
    """Hold a workload's count, whatever its metrics say.

    It sets annotations, which outrank the spec and survive a GitOps sync. A new pause replaces the old one.
    """
    require_names_or_all(names, everything)

    from trimtab.operating.pausing import set_pause
    from trimtab.operating.running import operate

    operate(
        scope,
        lambda autoscalers: set_pause(
            autoscalers, names, scale_down_only=scale_down_only, replicas=replicas, seconds=seconds
        ),
    )
