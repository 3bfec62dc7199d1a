"""Every fault by name, with how often it comes and how long it lasts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from soak.faults import api_server, cloud, credentials, objects, processes, prometheus
from soak.faults.strike import Strike
from soak.schedule import Odds


@dataclass(frozen=True, slots=True)
class Fault:
    run: Callable[[Strike], Awaitable[None]]
    """Returns when the cause is gone."""
    odds: Odds


_BRIEF = (0.02, 0.2)
_WITHIN_DEADLINE = (0.1, 0.5)
_PAST_LEASE = (1.1, 1.5)
_EITHER = (0.2, 1.4)
_LONG = (0.6, 1.4)

FAULTS = {
    "kill": Fault(processes.kill, Odds(3, _BRIEF, hands_over=True)),
    "kill-mid-drain": Fault(processes.kill_mid_drain, Odds(6, _BRIEF)),
    "freeze-short": Fault(processes.freeze, Odds(4, _WITHIN_DEADLINE)),
    "freeze-long": Fault(processes.freeze, Odds(2, _PAST_LEASE)),
    "freeze-mid-drain": Fault(processes.freeze_mid_drain, Odds(6, _EITHER)),
    "stop": Fault(processes.stop, Odds(2, _BRIEF, hands_over=True)),
    "rolling-restart": Fault(processes.rolling_restart, Odds(1, _LONG, hands_over=True)),
    "clock-forward": Fault(partial(processes.jump_clock, +1), Odds(3, _EITHER)),
    "clock-back": Fault(partial(processes.jump_clock, -1), Odds(3, _EITHER)),
    "apiserver-restart": Fault(partial(api_server.restart, "kube-apiserver"), Odds(1, _BRIEF)),
    "etcd-restart": Fault(partial(api_server.restart, "etcd"), Odds(1, _BRIEF)),
    "watch-dropped": Fault(api_server.drop_watches, Odds(5, _BRIEF)),
    "watch-expired": Fault(api_server.expire_watches, Odds(4)),
    "watch-expired-in-stream": Fault(api_server.expire_watches_in_stream, Odds(4, _BRIEF)),
    "watch-silent": Fault(api_server.silence_watches, Odds(3, _EITHER)),
    "api-429": Fault(api_server.throttle, Odds(4)),
    "api-5xx": Fault(api_server.fail, Odds(4)),
    "api-5xx-applied": Fault(api_server.fail_after_applying, Odds(4)),
    "api-conflict": Fault(api_server.conflict, Odds(4)),
    "delayed-writes": Fault(api_server.delay_writes, Odds(3, _EITHER)),
    "prometheus-down": Fault(prometheus.down, Odds(2)),
    "prometheus-slow": Fault(prometheus.slow, Odds(2)),
    "prometheus-empty": Fault(prometheus.empty, Odds(2)),
    "prometheus-truncated": Fault(prometheus.truncated, Odds(2)),
    "prometheus-html": Fault(prometheus.html, Odds(2)),
    "prometheus-restart": Fault(prometheus.restart, Odds(1)),
    "prometheus-wiped": Fault(partial(prometheus.restart, wiped=True), Odds(1, _BRIEF)),
    "prometheus-targets-lost": Fault(prometheus.lose_targets, Odds(3, _LONG)),
    "prometheus-targets-dropped": Fault(prometheus.drop_targets, Odds(2)),
    "prometheus-not-ingesting": Fault(prometheus.stop_ingesting, Odds(2, _LONG)),
    "certificate-rotated": Fault(credentials.rotate_certificate, Odds(2)),
    "token-rotated": Fault(credentials.rotate_token, Odds(3)),
    "cloud-errors": Fault(cloud.fail, Odds(3, _EITHER)),
    "cloud-errors-applied": Fault(cloud.fail_after_applying, Odds(3, _LONG)),
    "launch-late": Fault(cloud.delay_launch, Odds(3, _LONG)),
    "launch-failed": Fault(cloud.fail_launch, Odds(2, _LONG)),
    "recreated": Fault(objects.recreate, Odds(4, _BRIEF)),
    "lease-deleted": Fault(objects.delete_lease, Odds(1, _BRIEF)),
}
