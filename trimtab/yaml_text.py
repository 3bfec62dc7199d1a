"""The one YAML writer. Go's parser, and so kubectl, reads its text back unchanged."""

import re

import yaml

# Go's YAML takes these for booleans and numbers, where PyYAML would see no need to quote.
_AMBIGUOUS = re.compile(r"[yYnN]|[-+]?(0[oObBxX][0-9a-fA-F_]+|[0-9._]+([eE][-+]?[0-9]+)?)")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else '"' if _AMBIGUOUS.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: yaml.SafeDumper, items: list[object]) -> yaml.SequenceNode:
    is_rung = all(isinstance(item, int) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, is_rung or None)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def yaml_text(*documents: object, compact: bool = False, width: int = 1 << 20) -> str:
    """Keys keep their order. `compact` puts each collection of scalars on one line."""
    return yaml.dump_all(
        documents, Dumper=_Dumper, sort_keys=False, width=width, default_flow_style=None if compact else False
    )
