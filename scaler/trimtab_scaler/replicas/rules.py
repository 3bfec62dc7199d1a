"""An Autoscaler's `behavior`, with the HPA's defaults filled in."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from trimtab_core.quantities import parse_quantity
from trimtab_scaler.resources.autoscaler import Behavior, DirectionRules, Policy

_HPA_PERIOD_SECONDS = 15
_DOUBLE = Policy(type="Percent", value=100, period_seconds=_HPA_PERIOD_SECONDS)
_FOUR_PODS = Policy(type="Pods", value=4, period_seconds=_HPA_PERIOD_SECONDS)


class Defaults(NamedTuple):
    """What kube-controller-manager's `--horizontal-pod-autoscaler-*` flags set for the HPA."""

    tolerance: float = 0.1
    scale_down_window_seconds: float = 300
    step_seconds: float = _HPA_PERIOD_SECONDS
    cpu_initialization_seconds: float = 300
    initial_readiness_delay_seconds: float = 30
    settle_seconds: float = 180
    """How long ready pods are given to bring a metric down. This one is trimtab's own."""


@dataclass(frozen=True, slots=True)
class Direction:
    tolerance: float
    window_seconds: float
    select: str
    policies: tuple[Policy, ...]
    step_seconds: float
    """How long a change is given to show in the metrics before another builds on it. The HPA gets this from
    its slow loop; a fast loop without it would apply one stale ratio again and again."""


@dataclass(frozen=True, slots=True)
class Rules:
    up: Direction
    down: Direction
    has_behavior: bool
    defaults: Defaults

    def in_band(self, ratio: float) -> bool:
        return 1 - self.down.tolerance <= ratio <= 1 + self.up.tolerance

    @property
    def longest_period_seconds(self) -> float:
        return max(
            self.defaults.step_seconds, *(p.period_seconds for p in (*self.up.policies, *self.down.policies))
        )


@lru_cache(maxsize=4096)
def resolve_rules(behavior: Behavior | None, defaults: Defaults) -> Rules:
    def direction(given: DirectionRules | None, window_seconds: float, *policies: Policy) -> Direction:
        given = given or DirectionRules()
        window = given.stabilization_window_seconds
        return Direction(
            tolerance=defaults.tolerance
            if given.tolerance is None
            else float(parse_quantity(given.tolerance)),
            window_seconds=window_seconds if window is None else window,
            select=given.select_policy or "Max",
            policies=given.policies or policies,
            step_seconds=min([defaults.step_seconds, *(p.period_seconds for p in given.policies or ())]),
        )

    given = behavior or Behavior()
    up = direction(given.scale_up, 0, _FOUR_PODS, _DOUBLE)
    down = direction(given.scale_down, defaults.scale_down_window_seconds, _DOUBLE)
    return Rules(up, down, behavior is not None, defaults)
