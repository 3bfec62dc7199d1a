import click

from trimtab.commands.parameters import Kind, Scope, Target, cluster_flags, names_or_all
from trimtab_core.times import parse_duration

_MAX_REPLICAS = 999_999_999  # the most that the annotation is read as
_MAX_SECONDS = 365 * 86400


def _length(text: str) -> float:
    seconds = parse_duration(text)
    if not 1 <= seconds <= _MAX_SECONDS:
        raise ValueError("must be from 1s to 1y. Leave it out to pause until `trimtab resume`")
    return seconds


@click.command()
@names_or_all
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
    targets: tuple[Target, ...],
    replicas: int | None,
    scale_down_only: bool,
    seconds: float | None,
) -> None:
    """Hold a workload's count or its requests, or a node group's size.

    It sets annotations, which outrank the spec and survive a GitOps sync. A new pause replaces the old one.
    Any pause of a node group also aborts its drains. A paused Sizer changes no pod, so a new one gets its
    template's requests.
    """
    if (replicas is not None or scale_down_only) and any(target.kind is Kind.SIZER for target in targets):
        flag = "--scale-down-only is not for Sizers" if scale_down_only else "--replicas is for Autoscalers"
        raise click.UsageError(f"{flag}. A paused Sizer changes no pod. To bound it, set minAllowed.")
    if replicas is not None and any(target.kind is Kind.NODE_GROUP for target in targets):
        raise click.UsageError(
            "--replicas is for Autoscalers. To size a node group, set minSize and maxSize."
        )

    from trimtab.operating.pausing import set_pause
    from trimtab.operating.running import operate

    operate(
        scope,
        lambda stores: set_pause(
            stores, targets, scale_down_only=scale_down_only, replicas=replicas, seconds=seconds
        ),
    )
