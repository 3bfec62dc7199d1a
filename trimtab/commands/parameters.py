"""Flags and types of flag that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)

_AUTOSCALER_KINDS = ("autoscaler", "autoscalers", "autoscaler.trimtab.dev", "autoscalers.trimtab.dev")

output_flag = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print data, not text."
)


@dataclass(frozen=True, slots=True)
class Scope:
    """Which cluster, and which part of it."""

    kubeconfig: Path | None
    context: str | None
    namespace: str | None
    all_namespaces: bool


def cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """kubectl's flags, which reach the command as `scope`."""

    @click.option("--kubeconfig", type=FILE, help="The default is $KUBECONFIG, then ~/.kube/config.")
    @click.option("--context", help="The kubeconfig's context.")
    @click.option("-n", "--namespace", help="The default is the context's.")
    @click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
    @functools.wraps(command)
    def with_scope(
        kubeconfig: Path | None, context: str | None, namespace: str | None, all_namespaces: bool, **rest: Any
    ) -> None:
        # kubectl lets -A win, but here that could pause a whole cluster by mistake.
        if namespace is not None and all_namespaces:
            raise click.UsageError("Give -n or -A, not both.")
        command(scope=Scope(kubeconfig, context, namespace, all_namespaces), **rest)

    return with_scope


def autoscaler_name(text: str) -> str:
    """`web` or `autoscaler/web`."""
    kind, slash, name = text.rpartition("/")
    if not name or (slash and kind.lower() not in _AUTOSCALER_KINDS):
        raise ValueError(f"got {text!r}. Give NAME or autoscaler/NAME, and the namespace with -n")
    return name


def require_names_or_all(names: tuple[str, ...], everything: bool) -> None:
    if bool(names) == everything:
        raise click.UsageError("Give either an Autoscaler's name or --all.")
