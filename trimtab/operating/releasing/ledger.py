"""What a release has done to each object, what is left for a person, and what failed."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from trimtab.commands.parameters import Scope
from trimtab.output import print_data, remark, say
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.resources import Resource
from trimtab_core.words import counted


@dataclass(frozen=True, slots=True)
class Advice:
    text: str
    command: str | None = None
    """One line for a POSIX shell."""


@dataclass(slots=True)
class Entry:
    kind: str
    namespace: str
    name: str
    """Empty for trouble with a whole kind."""
    done: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        named = f"{self.kind.lower()}/{self.name}" if self.name else f"{self.kind}s"
        return f"{named} in {self.namespace}" if self.namespace else named

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """One failure does not stop the rest."""
        try:
            yield
        except TrimtabError as error:
            self.errors.append(f"cannot {what}: {error}")


@dataclass(frozen=True, slots=True)
class Ledger:
    scope: Scope
    dry_run: bool
    entries: list[Entry] = field(default_factory=list)

    def open(self, resource: Resource, namespace: str = "", name: str = "") -> Entry:
        self.entries.append(Entry(resource.kind, namespace, name))
        return self.entries[-1]

    def kubectl(self, *arguments: str) -> str:
        return self.command("kubectl", *arguments)

    def command(self, program: str, *arguments: str) -> str:
        """For the cluster that was released, which need not be kubectl's current one."""
        where = {"kubeconfig": self.scope.kubeconfig, "context": self.scope.context}
        return shlex.join([program, *(f"--{k}={v}" for k, v in where.items() if v), *arguments])

    def print(self, form: str | None) -> None:
        entries = [entry for entry in self.entries if entry.done or entry.advice or entry.errors]
        if form:
            print_data({"dryRun": self.dry_run, "items": list(map(asdict, entries))}, form)
        else:
            for entry in entries:
                self._print_text(entry)
        if not entries:
            remark("trimtab holds nothing here.")
        for entry in entries:
            for error in entry.errors:
                remark(f"{entry.title}: {error}")

    def require_success(self) -> None:
        if errors := sum(len(entry.errors) for entry in self.entries):
            raise TrimtabError(f"the release is incomplete: {counted(errors, 'step')} left. Run it again")

    def _print_text(self, entry: Entry) -> None:
        if entry.done or entry.advice:
            say(entry.title)
        for line in entry.done:
            say(f"  {line}" + " (dry run)" * self.dry_run)
        for advice in entry.advice:
            say(f"  {advice.text}")
            if advice.command:
                say(f"    {advice.command}")
