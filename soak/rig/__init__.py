"""trimtab as the chart installs it, on the sandbox, with a proxy on every path that a fault can take."""

from soak.rig.audit import sender
from soak.rig.member import Member
from soak.rig.rig import Rig, open_rig

__all__ = ["Member", "Rig", "open_rig", "sender"]
