"""KEDA's pause annotations as trimtab's."""

from trimtab.convert.draft import Draft
from trimtab.convert.metadata import Metadata
from trimtab_scaler.resources.pause import PAUSED, PAUSED_REPLICAS, SCALE_DOWN

_PREFIX = "autoscaling.keda.sh/"


def is_on(metadata: Metadata, name: str) -> bool:
    """For KEDA, whatever does not parse as false is true."""
    value = metadata.annotations.get(_PREFIX + name, "false")
    return value not in ("0", "f", "F", "false", "False", "FALSE")


def keep_pause(metadata: Metadata, draft: Draft) -> None:
    count = metadata.annotations.get(_PREFIX + "paused-replicas")
    if count is not None:
        draft.annotate(PAUSED, "true")
        if count.isascii() and count.isdecimal():
            draft.annotate(PAUSED_REPLICAS, count)
        else:
            draft.note("KEDA's paused-replicas is no whole number, so the pause holds the present count.")
    elif is_on(metadata, "paused"):
        draft.annotate(PAUSED, "true")
    elif is_on(metadata, "paused-scale-out"):
        draft.annotate(PAUSED, "true")
        if not is_on(metadata, "paused-scale-in"):
            draft.note("No pause of trimtab's stops only growth, so paused-scale-out now stops both ways.")
    elif is_on(metadata, "paused-scale-in"):
        draft.annotate(PAUSED, SCALE_DOWN)
    else:
        return
    draft.note(f"The pause is kept. End it with: trimtab resume {metadata.name}")
