from pathlib import Path
from typing import Any

import click

from trimtab.commands.parameters import context_flag, kubeconfig_flag, namespace_flag

_KINDS = "HorizontalPodAutoscaler, ScaledObject or cluster-proportional-autoscaler"


def _targets(text: str) -> tuple[dict[str, Any], ...]:
    from trimtab.convert.cpa_flags import read_targets

    return read_targets(text)


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--from-cluster", is_flag=True, help="Read the cluster instead of files.")
@click.option("--partial", is_flag=True, help="Leave out a trigger or metric that cannot be carried over.")
@click.option(
    "--max-replicas",
    type=click.IntRange(1, 2**31 - 1),
    metavar="N",
    help="The bound for a CPA that has none.",
)
@click.option(
    "--target", type=_targets, metavar="KIND/NAME", help="What a CPA ConfigMap scales, if it comes alone."
)
@namespace_flag("The namespace to read, or to give to objects in files that have none.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Read every namespace of the cluster.")
@kubeconfig_flag
@context_flag
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json"]),
    default="yaml",
    help="With json, the notes go to standard error.",
)
def convert(
    files: tuple[Path, ...],
    from_cluster: bool,
    partial: bool,
    max_replicas: int | None,
    target: tuple[dict[str, Any], ...] | None,
    namespace: str | None,
    all_namespaces: bool,
    kubeconfig: Path | None,
    context: str | None,
    output: str,
) -> None:
    """Print Autoscalers for HPAs, KEDA ScaledObjects and cluster-proportional-autoscaler (CPA) set-ups.

    FILE is YAML or JSON, or - for standard input. Comments note each difference in behaviour. An object that
    cannot be converted is left out, and the exit code is 1.
    """
    if bool(files) == from_cluster:
        raise click.UsageError("Give either files (- for standard input) or --from-cluster.")
    if all_namespaces and not from_cluster:
        raise click.UsageError("--all-namespaces needs --from-cluster.")

    from trimtab.convert.conversion import Options, convert_objects
    from trimtab.convert.inputs import read_files
    from trimtab.convert.printing import as_json, as_yaml
    from trimtab.output import remark
    from trimtab_core.documents import Problem

    problems: list[Problem] = []
    if from_cluster:
        import asyncio

        from trimtab.convert.cluster import read_cluster
        from trimtab_core.kube.kubeconfig import find_cluster

        cluster = find_cluster(kubeconfig, context)
        scope = "" if all_namespaces else namespace or cluster.namespace
        objects = asyncio.run(read_cluster(cluster, scope, problems))
        searched, namespace = f"namespace {scope}" if scope else "the cluster", None
    else:
        objects, searched = read_files(files, problems), "the input"

    outcome = convert_objects(objects, Options(partial, max_replicas, namespace or "", target or ()))
    problems += outcome.problems
    printed = (as_json if output == "json" else as_yaml)(outcome.converted)
    click.echo(printed.encode(errors="backslashreplace"), nl=False)  # kubectl reads UTF-8 in any locale
    for each in outcome.converted if output == "json" else ():
        for note in each.notes:
            remark(f"{each.origin}: note: {note}")
    for problem in problems:
        severity = "warning" if problem.is_warning else "error"
        for line in f"{problem.place}: {severity}: {problem.message}".split("\n"):
            remark(line)
    if not all(problem.is_warning for problem in problems):
        raise SystemExit(1)
    if not outcome.converted:
        raise click.ClickException(f"{searched} has no {_KINDS} to convert")
