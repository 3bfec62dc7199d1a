"""How long to wait before trying again."""

import random
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Backoff:
    first_seconds: float = 0.25
    max_seconds: float = 5.0

    def delay(self, failures: int) -> float:
        """Doubles with each failure in a row. Up to a fifth is taken off, so that retries spread out."""
        doubled = self.first_seconds * 2.0 ** min(failures - 1, 32)
        return min(doubled, self.max_seconds) * random.uniform(0.8, 1.0)
