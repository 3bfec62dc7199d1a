"""prometheus-adapter's flags, translated into the service's options."""

import json
from collections.abc import Mapping
from typing import Any

from trimtab.service import MetricsOptions, ServiceOptions
from trimtab.settings import Settings, load_settings, with_flags
from trimtab_adapter.auth.ciphers import MIN_VERSIONS, openssl_ciphers
from trimtab_adapter.auth.gate import OPEN_PATHS
from trimtab_adapter.auth.lookup import TrustOptions
from trimtab_adapter.auth.reviews import ReviewLifetimes
from trimtab_adapter.auth.tls import TlsOptions, pair_of_flags
from trimtab_adapter.auth.trust import PROXY_LISTS
from trimtab_adapter.role import AdapterOptions
from trimtab_adapter.rules.loading import RulesFile
from trimtab_core.credentials import Identify
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cluster import in_cluster
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.client import Endpoint

Flags = Mapping[str, Any]


def service_options(flags: Flags) -> ServiceOptions:
    if flags["config"] is None:
        raise TrimtabError(
            "give the rules with --config. For built-in rules, use `trimtab serve --roles adapter`"
        )
    rules = RulesFile(flags["config"])
    identify, verify = _prometheus_credentials(flags)
    settings = _settings(flags, verify=verify)
    return ServiceOptions(
        roles=frozenset({"adapter"}),
        settings=settings,
        metrics=MetricsOptions(
            Endpoint(parse_urls(flags["prometheus-url"]), settings.prometheus, identify), rules
        ),
        adapter=_adapter_options(flags),
        cluster=find_cluster(flags["lister-kubeconfig"]),
    )


def _settings(flags: Flags, *, verify: bool) -> Settings:
    headers: dict[str, str] = {}
    for header in flags["prometheus-header"]:
        name, _, value = header.partition("=")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    interval = max(1.0, flags["metrics-relist-interval"])
    tls = {
        "ca_file": flags["prometheus-ca-file"],
        "cert_file": flags["prometheus-client-tls-cert-file"],
        "key_file": flags["prometheus-client-tls-key-file"],
        "insecure_skip_verify": None if verify else True,
    }
    return with_flags(
        load_settings(flags["settings"]),
        prometheus={
            "method": flags["prometheus-verb"],
            "headers": headers,
            "bearer_token_file": flags["prometheus-token-file"],
            "tls": tls,
        },
        metrics={
            "relist_interval": interval,
            "max_series_age": max(interval, flags["metrics-max-age"]),
            "cache_ttl": flags["metrics-cache-ttl"],
        },
    )


def _prometheus_credentials(flags: Flags) -> tuple[Identify | None, bool]:
    """Where they come from, and whether to verify the server. As upstream, a CA file turns both flags off."""
    from_pod, kubeconfig = flags["prometheus-auth-incluster"], flags["prometheus-auth-config"]
    if flags["prometheus-ca-file"] or not (from_pod or kubeconfig):
        return None, True
    if from_pod and kubeconfig:
        raise TrimtabError("give --prometheus-auth-incluster or --prometheus-auth-config, not both")
    cluster = in_cluster() if from_pod else find_cluster(kubeconfig)
    if cluster is None:
        raise TrimtabError("--prometheus-auth-incluster works only in a pod. Use --prometheus-token-file")
    return cluster.identify, cluster.verify


def _adapter_options(flags: Flags) -> AdapterOptions:
    if flags["tls-min-version"] not in MIN_VERSIONS:
        raise TrimtabError("--tls-min-version: use VersionTLS12 or VersionTLS13")
    open_paths = flags["authorization-always-allow-paths"]
    authentication, authorization = (
        find_cluster(path) if path and path != flags["lister-kubeconfig"] else None
        for path in (flags["authentication-kubeconfig"], flags["authorization-kubeconfig"])
    )
    return AdapterOptions(
        flags["bind-address"],
        flags["secure-port"],
        TlsOptions(
            pair_of_flags(flags["tls-cert-file"], flags["tls-private-key-file"]),
            flags["cert-dir"],
            MIN_VERSIONS[flags["tls-min-version"]],
            openssl_ciphers(flags["tls-cipher-suites"]),
        ),
        _trust_options(flags),
        ReviewLifetimes(
            flags["authentication-token-webhook-cache-ttl"],
            flags["authorization-webhook-cache-authorized-ttl"],
            flags["authorization-webhook-cache-unauthorized-ttl"],
        ),
        OPEN_PATHS if open_paths is None else open_paths,
        authentication,
        authorization,
    )


def _trust_options(flags: Flags) -> TrustOptions:
    """The flags have the names of the ConfigMap keys that they replace."""
    files = {name: flags[name] for name in ("client-ca-file", "requestheader-client-ca-file") if flags[name]}
    lists = PROXY_LISTS if flags["requestheader-client-ca-file"] else ()
    return TrustOptions(
        files,
        {name: json.dumps(flags[name]) for name in lists},
        look_up=not flags["authentication-skip-lookup"] and len(files) < 2,
        tolerate_failure=flags["authentication-tolerate-lookup-failure"],
    )
