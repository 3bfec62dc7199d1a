"""click's completion, mended for `--flag=value`, for names with `:` or `@`, and for Go's flags."""

import os
from importlib import import_module

from click import shell_completion
from click.shell_completion import CompletionItem, ShellComplete

VARIABLE = "_TRIMTAB_COMPLETE"
_GO_COMMANDS = ("adapter", "proportional")


class _Shell(ShellComplete):
    """Each completion is the whole word under the cursor."""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        if args and args[0] in _GO_COMMANDS:
            return _go_flags(args[0], incomplete)
        flag, equals, _ = incomplete.partition("=")
        start = flag + equals if equals and flag.startswith("-") else ""
        return [
            CompletionItem(start + item.value, item.type, item.help)
            for item in super().get_completions(args, incomplete)
        ]


def _go_flags(command: str, incomplete: str) -> list[CompletionItem]:
    if not incomplete.startswith("-") or "=" in incomplete:
        return [CompletionItem(incomplete, "file")]
    return [
        CompletionItem(f"--{name}", help=flag.help)
        for name, flag in import_module(f"trimtab.commands.{command}_flags").FLAGS.items()
        if flag.help and f"--{name}".startswith(incomplete)
    ]


class _Bash(_Shell):
    """Bash breaks words at `=`, `:` and `@`, and replaces only the last piece. So this reads the raw line."""

    name = "bash"
    source_template = """\
%(complete_func)s() {
    local type value
    COMPREPLY=()
    while IFS=, read -r type value; do
        case $type in
            plain) printf -v value %%q "$value"; COMPREPLY+=("$value") ;;
            file | dir) compopt -o default ;;
        esac
    done < <(env %(complete_var)s=bash_complete TYPED="${COMP_LINE:0:COMP_POINT}" PIECE="$2" "$1" 2>/dev/null)
}
complete -F %(complete_func)s %(prog_name)s
"""

    def get_completion_args(self) -> tuple[list[str], str]:
        # With one more character, a line that ends in a space ends in a word too.
        *words, last = shell_completion.split_arg_string(os.environ["TYPED"] + ".")
        return words[1:], last[:-1]

    def format_completion(self, item: CompletionItem) -> str:
        kept = max(0, len(self.get_completion_args()[1]) - len(os.environ["PIECE"]))
        return f"{item.type},{item.value[kept:]}"


class _Zsh(_Shell, shell_completion.ZshComplete):
    pass


class _Fish(_Shell, shell_completion.FishComplete):
    pass


SHELLS: dict[str, type[ShellComplete]] = {"bash": _Bash, "zsh": _Zsh, "fish": _Fish}


def register_shells() -> None:
    for shell in SHELLS.values():
        shell_completion.add_completion_class(shell)
