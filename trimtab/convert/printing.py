"""Autoscalers as text that kubectl reads back unchanged."""

import json
import re
import textwrap
from collections.abc import Sequence

import yaml

from trimtab.convert.conversion import Converted

_WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Go's YAML takes these for booleans and numbers, where PyYAML would see no need to quote.
    ambiguous = re.fullmatch(r"[yYnN]|[-+]?(0[oObBxX][0-9a-fA-F_]+|[0-9._]+([eE][-+]?[0-9]+)?)", text)
    style = "|" if "\n" in text else '"' if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: yaml.SafeDumper, items: list[object]) -> yaml.SequenceNode:
    is_rung = all(isinstance(item, int) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, is_rung)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def as_yaml(converted: Sequence[Converted]) -> str:
    return "---\n".join(
        _comments(each) + yaml.dump(each.manifest, Dumper=_Dumper, sort_keys=False, width=1 << 20)
        for each in converted
    )


def _comments(converted: Converted) -> str:
    lines = [f"# From {converted.origin}."]
    for note in converted.notes:
        # Notes quote the input, and a line break or a control character would end the comment.
        plain = " ".join("".join(c if c.isprintable() else " " for c in note).split())
        lines += textwrap.wrap(
            plain,
            _WIDTH,
            initial_indent="# - ",
            subsequent_indent="#   ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "".join(f"{line}\n" for line in lines)


def as_json(converted: Sequence[Converted]) -> str:
    """As kubectl prints: one object alone, and several as a List."""
    items = [each.manifest for each in converted]
    whole = items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}
    return json.dumps(whole, indent=2) + "\n" if items else ""
