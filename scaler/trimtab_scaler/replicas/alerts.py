"""What a firing alert asks for. It depends on the alert's state, never on how often we hear of it."""

from trimtab_scaler.replicas.memory import AlertHold
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.metrics import Metric
from trimtab_scaler.resources.sources import AlertSource


def alert_key(alert: AlertSource) -> str:
    """Holds follow their alerts when the list of metrics is edited."""
    labels = ",".join(f"{name}={value}" for name, value in sorted(alert.match_labels.items()))
    return f"{alert.name}{{{labels}}}{alert.hold_seconds}"


def propose_alert(
    metric: Metric, alert: AlertSource, reading: Reading, hold: AlertHold | None, current: int, now: float
) -> tuple[Proposal, AlertHold | None]:
    is_firing = reading.total > 0
    if hold and hold.ended is not None and now >= hold.ended + alert.hold_seconds:
        hold = None
    if is_firing:
        # Firing again during its hold is the same alert, so nothing stacks. The lull earns no steps.
        lull = now - hold.ended if hold and hold.ended is not None else 0.0
        hold = AlertHold(hold.base, hold.since + lull) if hold else AlertHold(current, now)
    elif hold and hold.ended is None and not reading.problem:
        hold = hold._replace(ended=now) if alert.hold_seconds else None
    if hold is None:
        return Proposal(
            metric, reading, error=reading.problem, state="" if reading.problem else "not firing"
        ), None

    until = None if hold.ended is None else hold.ended + alert.hold_seconds
    # While the alert cannot be seen, it asks for nothing more.
    replicas = (
        _replicas(alert, hold, now)
        if is_firing or hold.ended is not None
        else min(current, _replicas(alert, hold, now))
    )
    state = "firing" if is_firing else "held"
    return Proposal(
        metric, reading, replicas, error=reading.problem, is_active=True, state=state, until=until
    ), hold


def _replicas(alert: AlertSource, hold: AlertHold, now: float) -> int:
    if alert.replicas is not None:
        return alert.replicas
    add = str(alert.add)
    step = max(1, -(-hold.base * int(add[:-1]) // 100)) if add.endswith("%") else int(add)
    fired_for = (now if hold.ended is None else hold.ended) - hold.since
    steps = 1 + (int(fired_for // alert.repeat_seconds) if alert.repeat_seconds else 0)
    return min(hold.base + step * steps, MAX_INT32)
