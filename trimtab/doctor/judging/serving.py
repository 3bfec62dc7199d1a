"""The links between the reader and the server: APIService, TLS and RBAC."""

import re
from collections.abc import Iterator, Sequence
from shlex import join

from trimtab.doctor.facts import Api, Ask, Program, Review, Scaler, Unknown
from trimtab.doctor.judging.checks import Check, Link, State, broken, lacking
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE

SECTIONS = {CUSTOM: "rules", EXTERNAL: "externalRules", RESOURCE: "resourceRules"}
_TLS = re.compile(r"x509:|tls:|HTTP response to HTTPS|: 401$")
_KEDA_LABEL = "scaledobject.keda.sh/name"


def logs_of(api: Api) -> str:
    if api.holder and api.holder.pod:
        return f"kubectl -n {api.holder.namespace} logs {api.holder.pod}"
    return f"kubectl describe apiservice {api.name}"


def serving(
    api: Api | Unknown, ask: Ask, scaler: Scaler, reviews: Sequence[Review | Unknown]
) -> Iterator[Check]:
    if isinstance(api, Unknown):
        yield from (lacking(link, api) for link in (Link.API_SERVICE, Link.TLS, Link.RBAC))
        return
    denied = next((r for r in reviews if isinstance(r, Review) and not r.allowed), None)
    cause = api.unavailable[1] if api.unavailable else api.failure.message if api.failure else ""
    if _TLS.search(cause) or (api.failure and api.failure.code == 401):
        yield Check(Link.API_SERVICE)
        yield _tls(api, cause)
    elif api.failure and not api.unavailable and api.failure.code in (0, 403):
        unknown = Unknown(
            f"{api.name} cannot be asked from here: {cause}", "Try again, or with another --context"
        )
        yield from (lacking(link, unknown) for link in (Link.API_SERVICE, Link.TLS))
    else:
        yield (
            _unavailable(api, cause, denied) if api.unavailable or api.failure else _holder(api, ask, scaler)
        )
        yield Check(Link.TLS)
    unseen = next((review for review in reviews if isinstance(review, Unknown)), None)
    yield _denied(denied) if denied else lacking(Link.RBAC, unseen) if unseen else Check(Link.RBAC)


def _holder(api: Api, ask: Ask, scaler: Scaler) -> Check:
    if not api.version:
        install = "metrics-server, or trimtab with resourceRules" if api.group == RESOURCE else "trimtab"
        return broken(
            Link.API_SERVICE,
            f"nothing serves {api.group}: the APIService {api.name} does not exist",
            f"Install {install}. prometheus-adapter's chart registers it only with {SECTIONS[api.group]}",
        )
    is_kedas = any(requirement.key == _KEDA_LABEL for requirement in ask.series.requirements)
    if api.program is Program.KEDA and not is_kedas:
        return broken(
            Link.API_SERVICE,
            f"KEDA holds {api.name}, and serves only the metrics of its own ScaledObjects",
            "Scale the workload with a ScaledObject, or with an Autoscaler that has a Prometheus metric",
        )
    if is_kedas and scaler.scaled_object and api.program in (Program.TRIMTAB, Program.PROMETHEUS_ADAPTER):
        return broken(
            Link.API_SERVICE,
            f"this HPA is KEDA's, but {api.program} holds {api.name}",
            "Point the APIService back at KEDA's Service, or replace the ScaledObject: see trimtab convert",
        )
    return Check(Link.API_SERVICE)


def _unavailable(api: Api, cause: str, denied: Review | None) -> Check:
    detail = f"{api.name} is not available: {cause}"
    reason, holder = api.unavailable[0] if api.unavailable else "", api.holder
    if denied and holder and denied.account == holder.account:
        lack = _denied(denied)
        return broken(Link.API_SERVICE, f"{detail}. And {lack.detail}", lack.fix, paste=lack.paste)
    if reason in ("ServiceNotFound", "ServicePortError"):
        fix = f"Make spec.service name a Service and port that exist: kubectl edit apiservice {api.name}"
    elif cause.endswith("404") or (api.failure and api.failure.code == 404):
        fix = f"Add {SECTIONS[api.group]} and restart it: prometheus-adapter serves no API that has no rules"
    elif holder and not holder.is_ready:
        fix = f"Its pod is not ready. Read why: {logs_of(api)}"
    elif reason in ("MissingEndpoints", "EndpointsNotFound"):
        fix = f"Start the pods behind the Service {api.service}, or correct its selector"
    else:
        fix = (
            "Let the API server reach the pods: check the APIService's port, the Service's targetPort, "
            f"NetworkPolicies and the control plane's firewall. See also: {logs_of(api)}"
        )
    return broken(Link.API_SERVICE, detail, fix)


def _tls(api: Api, cause: str) -> Check:
    host = ".".join([*reversed((api.service or "NAMESPACE/SERVICE").split("/")), "svc"])
    if "expired" in cause:
        fix = "Renew the serving certificate, and check the clocks"
    elif re.search("is valid for|not valid for any|Common Name", cause):
        fix = f"Issue the serving certificate for the name {host}"
    elif "x509:" in cause:
        fix = f"Put the authority that signed the certificate of {host} in the caBundle of {api.name}"
    elif re.search("HTTP response to HTTPS|look like a TLS", cause):
        fix = "Point the APIService, and the Service's targetPort, at the server's --secure-port"
    else:
        fix = (
            "The server does not accept the API server's front-proxy certificate. Restart it, and check "
            "requestheader-client-ca-file in the ConfigMap kube-system/extension-apiserver-authentication"
        )
    return broken(Link.TLS, f"the API server and {host} do not trust each other: {cause}", fix)


def _denied(review: Review) -> Check:
    account, right = review.account, review.right
    subject, name = f"--serviceaccount={account.namespace}:{account.name}", f"{account.name}-{right.resource}"
    if right.resource == "subjectaccessreviews":
        paste = join(
            ["kubectl", "create", "clusterrolebinding", name, "--clusterrole=system:auth-delegator", subject]
        )
    elif right.resource == "configmaps" and not right.group:
        role = "--role=extension-apiserver-authentication-reader"
        paste = join(["kubectl", "-n", "kube-system", "create", "rolebinding", name, role, subject])
    else:
        # `kubectl create clusterrole` knows only what discovery lists, and metrics are not there.
        name = f"{account.name}-{right.group or right.resource}"
        paste = _GRANT.format(
            name=name, group=right.group, resource="*" if right.group else right.resource, account=account
        )
    what = "/".join(filter(None, (right.resource, right.subresource)))
    where = "".join(f" in {place}" for place in (right.group, right.namespace and "namespace") if place)
    detail = f"{account} may not {right.verb} {what}{where} {right.namespace}".rstrip()
    return Check(Link.RBAC, State.BROKEN, detail, "Grant it:", paste=paste)


_GRANT = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: {name}}}
rules: [{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: [get, list, watch]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}}
subjects: [{{kind: ServiceAccount, namespace: "{account.namespace}", name: "{account.name}"}}]
"""
