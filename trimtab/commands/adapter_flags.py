"""prometheus-adapter's flags."""

from pathlib import Path

from trimtab.goflags import Flag, boolean, commas, repeated
from trimtab_core.times import parse_duration


def _path(text: str) -> Path | str:
    return text and Path(text)


def _port(text: str) -> int:
    if not text.isdecimal() or len(text) > 5 or int(text) > 65535:
        raise ValueError("give a port from 0 to 65535")
    return int(text)


_IGNORED_SWITCHES = """
    add-dir-header alsologtostderr audit-log-batch-throttle-enable audit-log-compress
    audit-log-truncate-enabled audit-webhook-batch-throttle-enable audit-webhook-truncate-enabled
    contention-profiling disable-http2 enable-priority-and-fairness logtostderr one-output
    permit-address-sharing permit-port-sharing profiling skip-headers skip-log-headers
"""
_IGNORED_VALUES = """
    audit-log-format audit-log-maxage audit-log-maxbackup audit-log-maxsize audit-log-path audit-policy-file
    audit-webhook-config-file audit-webhook-initial-backoff client-burst client-qps debug-socket-path
    discovery-interval http2-max-streams-per-connection log-backtrace-at log-dir log-file log-file-max-size
    log-flush-frequency stderrthreshold tls-sni-cert-key v vmodule
"""
_IGNORED_FOR_EACH_AUDIT_BACKEND = """
    batch-buffer-size batch-max-size batch-max-wait batch-throttle-burst batch-throttle-qps mode
    truncate-max-batch-size truncate-max-event-size version
"""

FLAGS = {
    "config": Flag(
        _path, None, "The rules: the bare file, a ConfigMap, manifests, or the chart's values. Required."
    ),
    "prometheus-url": Flag(
        str, "https://localhost", "One URL, or several with commas between, for failover."
    ),
    "prometheus-verb": Flag(str, None, "GET (the default; long queries are posted) or POST."),
    "prometheus-header": Flag(repeated, [], "NAME=VALUE. May be repeated."),
    "prometheus-token-file": Flag(_path, None, "A bearer token, read again as it rotates."),
    "prometheus-ca-file": Flag(_path, None, "The authority for Prometheus's certificate."),
    "prometheus-client-tls-cert-file": Flag(_path, None, "A client certificate for Prometheus."),
    "prometheus-client-tls-key-file": Flag(_path, None, "Its key."),
    "prometheus-auth-incluster": Flag(boolean, False, "Use the pod's ServiceAccount for Prometheus."),
    "prometheus-auth-config": Flag(_path, None, "Use this kubeconfig's credentials for Prometheus."),
    "metrics-relist-interval": Flag(
        parse_duration, 600.0, "How often discovery's list is renewed. Default 10m."
    ),
    "metrics-max-age": Flag(
        parse_duration, 0.0, "A series silent for longer leaves that list. Default: the interval."
    ),
    "metrics-cache-ttl": Flag(
        parse_duration, None, "The greatest age of a cached value. Default 5s; 0 turns it off."
    ),
    "settings": Flag(_path, None, "trimtab's own settings. Flags win over them."),
    "lister-kubeconfig": Flag(_path, None, "The cluster. Default: the pod's own."),
    "authentication-kubeconfig": Flag(
        _path, None, "For TokenReviews and client authorities. Default: the same."
    ),
    "authorization-kubeconfig": Flag(_path, None, "For SubjectAccessReviews. Default: the same."),
    "bind-address": Flag(str, "0.0.0.0", "Default: every address."),
    "secure-port": Flag(_port, 443, "Default 443."),
    "tls-cert-file": Flag(_path, None, "The serving certificate, reloaded on change."),
    "tls-private-key-file": Flag(_path, None, "Its key."),
    "cert-dir": Flag(_path, Path("apiserver.local.config/certificates"), "Where a self-signed pair is kept."),
    "tls-min-version": Flag(str, "VersionTLS12", "VersionTLS12 (the default) or VersionTLS13."),
    "tls-cipher-suites": Flag(commas, [], "For TLS 1.2, by their Go names."),
    "client-ca-file": Flag(_path, None, "Replaces the cluster's authority for client certificates."),
    "requestheader-client-ca-file": Flag(
        _path, None, "Replaces the cluster's authority for the front proxy."
    ),
    "requestheader-allowed-names": Flag(commas, [], "With that file: the proxy's names. Default: any."),
    "requestheader-username-headers": Flag(
        commas, ["X-Remote-User"], "With that file. Default X-Remote-User."
    ),
    "requestheader-uid-headers": Flag(commas, [], "With that file. Default: none."),
    "requestheader-group-headers": Flag(
        commas, ["X-Remote-Group"], "With that file. Default X-Remote-Group."
    ),
    "requestheader-extra-headers-prefix": Flag(
        commas, ["X-Remote-Extra-"], "With that file. Default X-Remote-Extra-."
    ),
    "authentication-skip-lookup": Flag(boolean, False, "Do not read the cluster's authorities."),
    "authentication-tolerate-lookup-failure": Flag(boolean, False, "Be ready even if they cannot be read."),
    "authentication-token-webhook-cache-ttl": Flag(parse_duration, 10.0, "Default 10s."),
    "authorization-always-allow-paths": Flag(commas, None, "Default /healthz,/readyz,/livez."),
    "authorization-webhook-cache-authorized-ttl": Flag(parse_duration, 10.0, "Default 10s."),
    "authorization-webhook-cache-unauthorized-ttl": Flag(parse_duration, 10.0, "Default 10s."),
    **dict.fromkeys(_IGNORED_SWITCHES.split(), Flag(boolean)),
    **dict.fromkeys(_IGNORED_VALUES.split(), Flag()),
    **{
        f"audit-{to}-{name}": Flag()
        for to in ("log", "webhook")
        for name in _IGNORED_FOR_EACH_AUDIT_BACKEND.split()
    },
}
