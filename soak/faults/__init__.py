"""Every fault, and the loop that injects them."""

from soak.faults.injecting import inject
from soak.faults.strike import Episode
from soak.faults.table import FAULTS

__all__ = ["FAULTS", "Episode", "inject"]
