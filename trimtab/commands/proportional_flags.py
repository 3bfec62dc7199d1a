"""cluster-proportional-autoscaler's flags."""

import re

from trimtab.goflags import Flag, boolean
from trimtab_core.errors import shorten

_EVERY_ADDRESS = "0.0.0.0"
_PORT = 8080
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\[\]]+)\]|(?P<host>[^:\[\]/\s]*))(?::(?P<port>[0-9]{1,5}))?")
_BARE_IPV6 = re.compile(r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*")

_IGNORED_SWITCHES = "alsologtostderr logtostderr"
_IGNORED_VALUES = (
    "log-backtrace-at log-dir log-flush-frequency log-link logbuflevel stderrthreshold v vmodule"
)
_KINDS = {
    "deployment": ("apps/v1", "Deployment"),
    "replicaset": ("apps/v1", "ReplicaSet"),
    "replicationcontroller": ("v1", "ReplicationController"),
    "statefulset": ("apps/v1", "StatefulSet"),
}


def read_target(text: str) -> tuple[str, str, str]:
    """The API version, the kind and the name."""
    kind, _, name = text.strip().lower().partition("/")
    if kind not in _KINDS or not name or "/" in name:
        raise ValueError(
            f"cannot use {shorten(text, 80)!r}. Write KIND/NAME, with one of: {', '.join(_KINDS)}"
        )
    return *_KINDS[kind], name


def _integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", text):
        raise ValueError("give a whole number of at most nine digits, with no unit")
    return int(text)


def _address(text: str) -> tuple[str, int]:
    if _BARE_IPV6.fullmatch(text):
        return text, _PORT
    match = _ADDRESS.fullmatch(text)
    if match is None or (port := int(match["port"] or _PORT)) > 65535:
        raise ValueError("write HOST or HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080")
    return match["ipv6"] or match["host"] or _EVERY_ADDRESS, port


FLAGS = {
    "target": Flag(
        str,
        "",
        "KIND/NAME, or several with commas between. The kinds are deployment, replicaset, "
        "replicationcontroller and statefulset. Required.",
    ),
    "configmap": Flag(str, "", "The ConfigMap that holds the linear or ladder parameters. Required."),
    "namespace": Flag(str, "", "Of the ConfigMap and the targets. Default: $MY_POD_NAMESPACE."),
    "default-params": Flag(str, "", 'JSON such as {"linear":{...}}, to create the ConfigMap when absent.'),
    "nodelabels": Flag(str, "", "A label selector for the nodes to count. Default: all."),
    "poll-period-seconds": Flag(_integer, 10, "Default 10."),
    "max-sync-failures": Flag(_integer, 0, "Exit after this many failed polls in a row. Default 0: never."),
    "bind-address": Flag(
        _address,
        (_EVERY_ADDRESS, _PORT),
        "HOST or HOST:PORT, for /healthz and /last-poll. Default: every address, on 8080.",
    ),
    "kubeconfig": Flag(str, "", "The cluster. Default: as kubectl finds it, or the pod's own."),
    "version": Flag(boolean, False, "Print the version and exit."),
    **dict.fromkeys(_IGNORED_SWITCHES.split(), Flag(boolean)),
    **dict.fromkeys(_IGNORED_VALUES.split(), Flag()),
}
