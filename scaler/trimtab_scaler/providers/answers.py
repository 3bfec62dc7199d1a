"""A provider is anyone's code, and all groups share one plan, so its answer is checked before it is used."""

from collections.abc import Mapping, Sequence

import msgspec

from trimtab_core.quantities import parse_quantity
from trimtab_scaler.providers.protocol import GroupState, NodeTemplate, ProviderError
from trimtab_scaler.resources.node_group import MAX_TEMPLATE_ENTRIES


def checked_state(answer: object) -> GroupState:
    """A copy made of plain values, which can be sent to the planner's process."""
    try:
        state = msgspec.convert(msgspec.to_builtins(answer, enc_hook=_plain), GroupState)
        if state.target_size < 0:
            raise ValueError(f"target_size is {state.target_size}")
        _check_template(state.template or NodeTemplate())
    except (msgspec.ValidationError, ValueError) as error:
        raise ProviderError(f"the provider's description of the group cannot be used: {error}") from None
    return state


def _plain(value: object) -> object:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise ValueError(f"a GroupState cannot hold a {type(value).__name__}")


def _check_template(template: NodeTemplate) -> None:
    for name, quantity in template.allocatable.items():
        try:
            parse_quantity(quantity)
        except ValueError as error:
            raise ValueError(f"template.allocatable {name}: {error}") from None
    for name, entries in ("taints", template.taints), ("zones", template.zones):
        if len(entries) > MAX_TEMPLATE_ENTRIES:
            raise ValueError(
                f"its template has {len(entries)} {name}, and {MAX_TEMPLATE_ENTRIES} is the most"
            )
