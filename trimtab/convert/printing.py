"""Autoscalers as text that kubectl reads back unchanged."""

import json
import textwrap
from collections.abc import Sequence

from trimtab.convert.conversion import Converted
from trimtab.yaml_text import yaml_text

_WIDTH = 100


def as_yaml(converted: Sequence[Converted]) -> str:
    return "---\n".join(_comments(each) + yaml_text(each.manifest) for each in converted)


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
