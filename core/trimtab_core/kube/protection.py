"""The annotations by which a pod asks not to be disrupted."""

from datetime import datetime

from trimtab_core.times import parse_duration

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def protection(safe_to_evict: str, do_not_disrupt: str, started: datetime | None, now: float) -> str | None:
    """From the two annotations' values, what protects the pod now, to follow its name."""
    if do_not_disrupt and _is_in_force(do_not_disrupt, now - started.timestamp() if started else 0):
        return f"has the annotation {DO_NOT_DISRUPT}"
    if safe_to_evict in ("false", "on-completion"):
        return f'has the annotation {SAFE_TO_EVICT}: "{safe_to_evict}"'
    return None


def _is_in_force(do_not_disrupt: str, age: float) -> bool:
    try:
        return age < parse_duration(do_not_disrupt)
    except ValueError:
        return do_not_disrupt != "false"  # someone meant to protect it
