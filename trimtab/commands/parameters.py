"""Flags and types of flag that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

FILE = click.Path(dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)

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


def _typed_scope(ctx: click.Context) -> Scope:
    """From a line that is being completed, where the shell has expanded nothing yet."""
    typed = ctx.params.get
    file = typed("kubeconfig")
    kubeconfig = Path(os.path.expanduser(os.path.expandvars(file))) if file else None  # noqa: PTH111 - never raises
    return Scope(kubeconfig, typed("context"), typed("namespace"), bool(typed("all_namespaces")))


def _matching(words: Iterable[str], incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(word) for word in sorted(words) if word.startswith(incomplete)]


def complete_context(ctx: click.Context, _param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from trimtab.completion.names import context_names

    return _matching(context_names(_typed_scope(ctx)), incomplete)


def complete_name(ctx: click.Context, incomplete: str, *kinds: str) -> list[CompletionItem]:
    """A `KIND/` that has been typed stays as it was spelt."""
    from trimtab.completion.names import object_names

    prefix = incomplete[: incomplete.rfind("/") + 1]
    return _matching((prefix + name for name in object_names(_typed_scope(ctx), kinds)), incomplete)


def complete_namespace(ctx: click.Context, _param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    return complete_name(ctx, incomplete, "Namespace")


kubeconfig_flag = click.option(
    "--kubeconfig", type=FILE, help="The default is $KUBECONFIG, then ~/.kube/config."
)
context_flag = click.option("--context", shell_complete=complete_context, help="The kubeconfig's context.")


def cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """kubectl's flags, which reach the command as `scope`."""

    @kubeconfig_flag
    @context_flag
    @click.option(
        "-n", "--namespace", shell_complete=complete_namespace, help="The default is the context's."
    )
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


class Kind(StrEnum):
    AUTOSCALER = "Autoscaler"
    SIZER = "Sizer"
    NODE_GROUP = "NodeGroup"
    NODE = "Node"
    POD = "Pod"


class Target(NamedTuple):
    kind: Kind
    name: str = ""
    """Empty for all of that kind."""


_SCALERS = (Kind.AUTOSCALER, Kind.SIZER, Kind.NODE_GROUP)
_PLURALS = {f"{kind.lower()}s": kind for kind in _SCALERS}
_SPELLINGS = {"no": Kind.NODE, "po": Kind.POD} | {
    f"{kind.lower()}{number}{group}": kind
    for kind in Kind
    for number in ("", "s")
    for group in (("", ".trimtab.dev", ".v1alpha1.trimtab.dev") if kind in _SCALERS else ("", ".v1."))
}


class _TargetType(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    """`KIND/NAME` as kubectl spells it. A name alone is an Autoscaler's."""

    name = "name"

    def __init__(self, kinds: Sequence[Kind], plurals: dict[str, Kind]) -> None:
        self._kinds = kinds
        self._plurals = plurals

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Target:
        if value in self._plurals:
            return Target(self._plurals[value])
        kind, name = self._split(value)
        if not name or kind is None:
            forms = " or ".join(f"{each.lower()}/NAME" for each in self._kinds)
            self.fail(f"got {value!r}. Give NAME or {forms}, and the namespace with -n", param, ctx)
        return Target(kind, name)

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        kind, _ = self._split(incomplete)
        return complete_name(ctx, incomplete, kind) if kind else []

    def _split(self, text: str) -> tuple[Kind | None, str]:
        spelling, slash, name = text.rpartition("/")
        kind = _SPELLINGS.get(spelling.lower()) if slash else Kind.AUTOSCALER
        return kind if kind in self._kinds else None, name


one_target = _TargetType(tuple(Kind), {})
scaler_target = _TargetType(_SCALERS, _PLURALS)
"""An Autoscaler, a Sizer or a NodeGroup, or by their plural, all of them."""


def names_or_all(command: Callable[..., None]) -> Callable[..., None]:
    """Reaches the command as `targets`. A whole kind takes `--all`, so that it is never meant by accident."""

    @click.argument(
        "targets", metavar="[NAME | sizer/NAME | nodegroup/NAME]...", nargs=-1, type=scaler_target
    )
    @click.option(
        "--all",
        "everything",
        is_flag=True,
        help="Every Autoscaler in the namespace, or with -A, anywhere. `sizers --all` is the same for "
        "Sizers, and `nodegroups --all` is every group.",
    )
    @functools.wraps(command)
    def with_targets(targets: tuple[Target, ...], everything: bool, **rest: Any) -> None:
        targets = targets or (Target(Kind.AUTOSCALER),)
        if any(bool(target.name) == everything for target in targets):
            raise click.UsageError("Give either a name or --all.")
        command(targets=targets, **rest)

    return with_targets


def _namespace(text: str) -> str:
    from trimtab.convert.metadata import namespace_name

    return namespace_name(text)


def namespace_flag(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """For a command that writes the name into manifests or queries, where no API server checks it."""
    return click.option(
        "-n", "--namespace", shell_complete=complete_namespace, type=_namespace, metavar="NAME", help=meaning
    )
