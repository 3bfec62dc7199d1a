"""What a firing alert asks for. It depends on the alert's state, never on how often we hear of it."""

from collections.abc import Mapping

from trimtab_scaler.replicas.memory import AlertHold
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.proposal import Proposal, Situation
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.metrics import Metric
from trimtab_scaler.resources.sources import AlertSource


def alert_key(alert: AlertSource) -> str:
    """Holds follow their alerts when the list of metrics is edited."""
    labels = ",".join(f"{name}={value}" for name, value in sorted(alert.match_labels.items()))
    return f"{alert.name}{{{labels}}}{alert.server or ''}"


def has_just_ended(alert: AlertSource, reading: Reading, holds: Mapping[str, AlertHold]) -> bool:
    prefix = f"{alert_key(alert)}#"
    return not (reading.total or reading.problem) and any(
        key.startswith(prefix) and hold.ended is None for key, hold in holds.items()
    )


def propose_alert(
    metric: Metric, alert: AlertSource, reading: Reading, hold: AlertHold | None, situation: Situation
) -> tuple[Proposal, AlertHold | None]:
    current, now = situation.observation.replicas, situation.now
    is_firing, error = reading.total > 0, reading.problem or reading.doubt
    if is_firing:
        hold = _while_firing(alert, hold, current, now)
    elif hold and hold.ended is None and not error:
        hold = hold._replace(ended=now)

    until = hold.ended + alert.hold_seconds if hold and hold.ended is not None else None
    if hold is None or (until is not None and now >= until):
        # Its addition lingers through the scale-down window, and must not become the base of another.
        lingers = until is not None and alert.add and now < until + situation.rules.down.window_seconds
        state = "" if error else "not firing"
        return Proposal(metric, reading, error=error, state=state), hold if lingers else None

    replicas = _replicas(alert, hold)
    if not is_firing and until is None:  # while the alert cannot be seen, it asks for nothing more
        replicas = min(current, replicas)
    state = "firing" if is_firing else "held"
    proposal = Proposal(metric, reading, replicas, error=error, is_active=True, state=state, until=until)
    return proposal, hold


def _while_firing(alert: AlertSource, hold: AlertHold | None, current: int, now: float) -> AlertHold:
    if hold is None:
        return AlertHold(current, now)
    if hold.ended is None:
        # One step at a time, so that an outage or a pause earns no more than one.
        is_due = alert.repeat_seconds and now - hold.since >= alert.repeat_seconds
        return AlertHold(hold.base, now, hold.steps + 1) if is_due else hold
    if now < hold.ended + alert.hold_seconds:  # the same alert again, and the lull earns no steps
        return hold._replace(since=hold.since + now - hold.ended, ended=None)
    return AlertHold(min(current, hold.base) if current <= _replicas(alert, hold) else current, now)


def _replicas(alert: AlertSource, hold: AlertHold) -> int:
    if alert.replicas is not None:
        return alert.replicas
    add = str(alert.add)
    step = max(1, -(-hold.base * int(add[:-1]) // 100)) if add.endswith("%") else int(add)
    return min(hold.base + step * hold.steps, MAX_INT32)
