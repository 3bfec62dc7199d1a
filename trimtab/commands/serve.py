from pathlib import Path

import click

from trimtab.commands.parameters import FILE, PORT, context_flag
from trimtab.roles import DEFAULT_ROLES, ROLES
from trimtab_core.times import parse_duration

_MIN_PERIOD_SECONDS = 0.1


def _roles(text: str) -> frozenset[str]:
    chosen = frozenset(filter(None, (name.strip() for name in text.split(","))))
    if not chosen or not chosen.issubset(ROLES):
        raise ValueError(f"got {text!r}. Choose from {', '.join(ROLES)}, with commas between")
    return chosen


@click.command(context_settings={"show_default": True})
@click.option(
    "--roles",
    type=_roles,
    default=",".join(DEFAULT_ROLES),
    metavar="LIST",
    help=f"Any of {', '.join(ROLES)}.",
)
@click.option(
    "--prometheus-url", metavar="URL", multiple=True, help="Optional for nodes alone. Repeat it for failover."
)
@click.option("--rules", type=FILE, help="prometheus-adapter's rules. The default is the built-in ones.")
@click.option("--settings", type=FILE, help="trimtab's own settings.")
@click.option(
    "--kubeconfig", type=FILE, help="The default is $KUBECONFIG, ~/.kube/config, then the pod's account."
)
@context_flag
@click.option("--bind-address", default="0.0.0.0", help="The address for both ports.")
@click.option("--secure-port", type=PORT, default=6443, help="The metrics APIs, over TLS.")
@click.option(
    "--tls-cert-file", type=FILE, help="The default is one from registration.authoritySecret, or self-signed."
)
@click.option("--tls-private-key-file", type=FILE, help="The certificate's key.")
@click.option(
    "--metrics-port", type=PORT, default=8080, help="/metrics, /healthz and /readyz. 0 turns it off."
)
@click.option(
    "--period", type=parse_duration, metavar="DURATION", default="2s", help="The time between passes."
)
@click.option(
    "--metrics-cache-ttl",
    type=parse_duration,
    metavar="DURATION",
    help="The greatest age of a cached value: 5s by default, and 0 for none.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
def serve(
    *,
    roles: frozenset[str],
    prometheus_url: tuple[str, ...],
    rules: Path | None,
    settings: Path | None,
    kubeconfig: Path | None,
    context: str | None,
    bind_address: str,
    secure_port: int,
    tls_cert_file: Path | None,
    tls_private_key_file: Path | None,
    metrics_port: int,
    period: float,
    metrics_cache_ttl: float | None,
    log_level: str,
) -> None:
    """Run the service."""
    if not prometheus_url and roles != {"nodes"}:
        raise click.UsageError("Give --prometheus-url, such as http://prometheus.monitoring:9090.")
    if period < _MIN_PERIOD_SECONDS:
        raise click.BadParameter("must be at least 100ms", param_hint="--period")

    from trimtab.service import MetricsOptions, ServiceOptions, run_service
    from trimtab.settings import load_settings, with_flags
    from trimtab_adapter.auth.tls import TlsOptions, pair_of_flags
    from trimtab_adapter.role import AdapterOptions
    from trimtab_adapter.rules.loading import RulesFile
    from trimtab_core.kube.kubeconfig import find_cluster
    from trimtab_core.logs import configure_logging
    from trimtab_core.prometheus.access import parse_urls
    from trimtab_core.prometheus.client import Endpoint
    from trimtab_core.tasks import run_until_signalled

    configure_logging(log_level)
    chosen = with_flags(load_settings(settings), metrics={"cache_ttl": metrics_cache_ttl})
    tls = TlsOptions(pair_of_flags(tls_cert_file, tls_private_key_file))
    metrics = None
    if prometheus_url:
        endpoint = Endpoint(parse_urls(",".join(prometheus_url)), chosen.prometheus)
        metrics = MetricsOptions(endpoint, RulesFile(rules) if rules else None)
    options = ServiceOptions(
        roles=roles,
        settings=chosen,
        metrics=metrics,
        cluster=find_cluster(kubeconfig, context),
        adapter=AdapterOptions(bind_address, secure_port, tls),
        probe_port=metrics_port,
        period_seconds=period,
        kubeconfig=kubeconfig,
        context=context,
    )
    run_until_signalled(run_service(options))
