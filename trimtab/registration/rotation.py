"""Moving from one authority to the next without breaking a handshake.

1. The wanted authority is added to every bundle, beside what is there.
2. When it has been in all of them for a tenth of the overlap, the replica serves a certificate signed by it.
3. When it has been in all of them for the whole overlap, everything else leaves.

Each replica does this on its own, and they need only learn of a new authority within most of an overlap of
each other. One that restarts counts from the start again, which only keeps the old authority for longer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.registration.identity import Authorities

_SWITCH_AT = 0.1


@dataclass(frozen=True, slots=True)
class Rotation:
    overlap: float
    wanted: Authorities = frozenset()
    serving: Authorities = frozenset()
    """Those behind the certificate to serve. Empty while there may be none."""
    seen: Authorities = frozenset()
    """All that is in any bundle."""
    steady_since: float | None = None
    """Since when every bundle has held `wanted`, and none has gained anything new."""
    overlap_ended: bool = False

    def advance(self, wanted: Authorities, bundles: Sequence[Authorities], now: float) -> "Rotation":
        seen = wanted.union(*bundles)
        if not all(wanted <= bundle for bundle in bundles):
            return Rotation(self.overlap, wanted, self.serving, seen)
        # A stranger in a bundle may be the next authority, which another replica has learnt of first.
        undisturbed = wanted == self.wanted and seen <= self.seen
        since = self.steady_since if undisturbed and self.steady_since is not None else now
        # The wait is for API servers that lag, and is no use to a replica with nothing to serve meanwhile.
        switch = not self.serving or now >= since + self.overlap * _SWITCH_AT
        serving = wanted if switch else self.serving
        return Rotation(self.overlap, wanted, serving, seen, since, now >= since + self.overlap)

    def bundle(self, present: Authorities) -> Authorities:
        """What a bundle should hold, given what it does."""
        return self.wanted if self.overlap_ended else self.wanted | self.serving | present

    @property
    def due(self) -> float | None:
        """When time alone brings the next step."""
        if self.steady_since is None or self.overlap_ended:
            return None
        return self.steady_since + self.overlap * (1 if self.serving == self.wanted else _SWITCH_AT)
