"""What the rig did to the members, in the judges' terms."""

import signal
from collections.abc import Iterator, Sequence

from soak.faults import Episode
from soak.record import Effect, Fault, Finding, Loss
from soak.rig import Member

_AWAY = Effect.STALLS | Effect.CUTS_OFF
EFFECTS = {
    "kill": Effect.CUTS_OFF,
    "kill-mid-drain": Effect.CUTS_OFF,
    "stop": Effect.CUTS_OFF,
    "rolling-restart": Effect.ROLLS,
    "freeze-short": _AWAY,
    "freeze-long": _AWAY,
    "freeze-mid-drain": _AWAY,
    "apiserver-restart": _AWAY,
    "etcd-restart": _AWAY,
    "delayed-writes": _AWAY,
    "api-429": _AWAY,
    "api-5xx": Effect.CUTS_OFF,
    "api-5xx-applied": Effect.CUTS_OFF,
    "api-conflict": Effect.CUTS_OFF,
    "lease-deleted": Effect.CUTS_OFF,
    "prometheus-slow": Effect.STALLS,
    "prometheus-down": Effect.BLINDS,
    "prometheus-empty": Effect.BLINDS,
    "prometheus-truncated": Effect.BLINDS,
    "prometheus-html": Effect.BLINDS,
    "prometheus-restart": Effect.BLINDS,
    "prometheus-wiped": Effect.BLINDS,
    "prometheus-not-ingesting": Effect.BLINDS,
    "prometheus-targets-lost": Effect.THINS,
    "prometheus-targets-dropped": Effect.THINS,
}
"""A kind that is not here excuses nothing."""


def as_fault(episode: Episode, members: Sequence[Member]) -> Fault:
    """A fault on a pod's link also meets the processes that start in that pod while it lasts."""
    pods = {member.user for member in members if member.name in episode.victims}
    touched = tuple(
        member.name
        for member in members
        if member.name in episode.victims
        or (member.user in pods and episode.started <= member.started <= episode.ended)
    )
    effect = EFFECTS.get(episode.kind, Effect.NONE)
    return Fault(episode.kind, episode.target, episode.started, episode.ended, effect, touched)


def losses(members: Sequence[Member]) -> list[Loss]:
    found = [Loss(m.signalled, m.name, m.stop_signal is signal.SIGKILL) for m in members if m.signalled]
    return sorted(found, key=lambda loss: loss.time)


def breakdowns(members: Sequence[Member], now: float) -> Iterator[Finding]:
    for member in members:
        if member.ended and member.stop_signal is None:
            yield Finding(member.ended, "breakdown", f"{member.name} exited with {member.exit_code}")
        if tracebacks := member.process.log.count("Traceback (most recent call last)"):
            evidence = f"{member.name}'s log has {tracebacks} tracebacks"
            yield Finding(member.ended or now, "breakdown", evidence)
