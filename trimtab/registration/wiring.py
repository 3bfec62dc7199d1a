"""From the settings to a registrar."""

from pathlib import Path

from trimtab.registration.identity import IdentitySource
from trimtab.registration.keeper import AuthorityKeeper
from trimtab.registration.mounted import MountedIdentity
from trimtab.registration.owner import Owner
from trimtab.registration.registrar import Registrar
from trimtab.settings import RegistrationSettings
from trimtab_adapter.role import AdapterRole
from trimtab_core.errors import TrimtabError
from trimtab_core.runtime import Runtime


def registrar(
    runtime: Runtime, settings: RegistrationSettings, files: tuple[Path, Path] | None, adapter: AdapterRole
) -> Registrar:
    """`files` are those of `--tls-cert-file` and `--tls-private-key-file`."""
    namespace = runtime.kube.cluster.namespace
    host = f"{settings.service}.{namespace}.svc"
    owner = Owner(runtime.kube.lane(), settings.owner)
    source: IdentitySource
    if settings.ca_file and files:
        source = MountedIdentity(runtime.reloader, settings.ca_file, files, host)
    elif settings.ca_file:
        raise TrimtabError(
            "registration.caFile needs the certificate that it signed. "
            "Give --tls-cert-file and --tls-private-key-file, or use registration.authoritySecret"
        )
    elif files:
        raise TrimtabError(
            "with registration.authoritySecret, trimtab makes its own certificate. "
            "Drop --tls-cert-file and --tls-private-key-file, or use registration.caFile"
        )
    else:
        source = AuthorityKeeper(runtime, namespace, settings.authority_secret, owner, [host])
    return Registrar(runtime, settings, namespace, owner, source, adapter)
