"""From the settings to the admission webhook and its registrar."""

from trimtab.registration.identity import IdentitySource
from trimtab.registration.keeper import AuthorityKeeper
from trimtab.registration.mounted import MountedIdentity
from trimtab.registration.owner import Owner
from trimtab.registration.webhook_registrar import WebhookRegistrar
from trimtab.registration.webhook_settings import AdmissionSettings
from trimtab_core.runtime import Role, Runtime
from trimtab_core.serving import Terms
from trimtab_scaler.sizing.admission_server import AdmissionServer
from trimtab_scaler.sizing.role import SizingRole


def webhook_roles(
    runtime: Runtime, sizing: SizingRole, settings: AdmissionSettings, address: str, terms: Terms
) -> dict[str, Role]:
    if not settings.service:
        return {}
    namespace = runtime.kube.cluster.namespace
    host = f"{settings.service}.{namespace}.svc"
    owner = Owner(runtime.kube.lane(), settings.owner)
    source: IdentitySource
    if settings.ca_file and settings.cert_file and settings.key_file:
        pair = settings.cert_file, settings.key_file
        source = MountedIdentity(runtime.reloader, settings.ca_file, pair, host, "admission")
    else:
        source = AuthorityKeeper(runtime, namespace, settings.authority_secret, owner, [host])
    server = AdmissionServer(runtime, sizing.caches, address, settings.listen_port, terms)
    registrar = WebhookRegistrar(runtime, settings, owner, source, server)
    return {"webhook registration": registrar, "webhook": server}
