"""Finding the cluster as kubectl does: a named file, $KUBECONFIG, ~/.kube/config, then the pod's account."""

import base64
import binascii
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, Field
from yarl import URL

from trimtab_core.credentials import Identity
from trimtab_core.documents import Excerpt, load_one, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file, read_token
from trimtab_core.kube.cluster import Cluster, in_cluster
from trimtab_core.kube.exec_plugin import ExecPlugin, run_plugin


class _Part(Excerpt):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))


class _Server(_Part):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class _User(_Part):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = Field("", alias="tokenFile")
    exec: ExecPlugin | None = None
    auth_provider: Any = None
    impersonate: str = Field("", alias="as")


class _Context(_Part):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Part):
    name: str


class _NamedServer(_Named):
    cluster: _Server


class _NamedUser(_Named):
    user: _User = _User()


class _NamedContext(_Named):
    context: _Context


class _File(_Part):
    current_context: str = ""
    clusters: list[_NamedServer] = Field(default_factory=list)
    users: list[_NamedUser] = Field(default_factory=list)
    contexts: list[_NamedContext] = Field(default_factory=list)


N = TypeVar("N", bound=_Named)
_HIDDEN = {"DATA+OMITTED", "REDACTED"}
"""What `kubectl config view` prints in place of secrets."""


def find_cluster(kubeconfig: Path | None = None, context: str | None = None) -> Cluster:
    if kubeconfig is not None:
        return _from_files([kubeconfig], context)
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    candidates = (Path(os.path.expanduser(name)) for name in listed.split(os.pathsep) if name)  # noqa: PTH111 - Path.expanduser raises for a user with no home
    if paths := [path for path in candidates if os.access(path, os.F_OK)]:
        return _from_files(paths, context)
    if cluster := in_cluster():
        return cluster
    raise TrimtabError(
        f"no cluster to talk to: {listed} does not exist, and this is not a pod. Pass --kubeconfig or set "
        "KUBECONFIG. `trimtab demo --keep` starts a cluster to try"
    )


def _from_files(paths: Sequence[Path], context_name: str | None) -> Cluster:
    # Where files disagree, the first wins.
    files = {path: validate(load_one(path), _File) for path in paths}
    context_name = context_name or next((f.current_context for f in files.values() if f.current_context), "")
    context = _find("context", context_name, {path: f.contexts for path, f in files.items()})[1].context
    server_home, named = _find("cluster", context.cluster, {path: f.clusters for path, f in files.items()})
    server = named.cluster
    user_home, user = server_home, _User()
    if context.user:
        user_home, named_user = _find("user", context.user, {path: f.users for path, f in files.items()})
        user = named_user.user
    if _HIDDEN & {server.certificate_authority_data, user.client_key_data, user.token}:
        raise TrimtabError("the kubeconfig's secrets were left out. Save it with `kubectl config view --raw`")
    if fault := _fault_of(user):
        raise TrimtabError(f"kubeconfig user {context.user!r}: {fault}")
    where = f"kubeconfig cluster {context.cluster!r}"
    address = server.server if "://" in server.server else f"https://{server.server}"

    async def identify() -> Identity:
        authority = _material(server.certificate_authority_data, server.certificate_authority, server_home)
        certificate = _material(user.client_certificate_data, user.client_certificate, user_home)
        key = _material(user.client_key_data, user.client_key, user_home)
        token = read_token(user_home / user.token_file) if user.token_file else user.token.strip()
        key_pair = certificate + b"\n" + key if certificate and key else None
        if user.exec and not token and not key_pair:
            return await run_plugin(user.exec, user_home, server.server, authority)
        return Identity(f"Bearer {token}" if token else None, authority, key_pair)

    return Cluster(
        server=_url(address, f"{where}: `server`").rstrip("/"),
        namespace=context.namespace or "default",
        identify=identify,
        verify=not server.insecure_skip_tls_verify,
        server_name=server.tls_server_name or None,
        proxy=_url(server.proxy_url, f"{where}: `proxy-url`") if server.proxy_url else None,
    )


def _fault_of(user: _User) -> str | None:
    if user.auth_provider or user.impersonate:
        return "`auth-provider` and `as` are not supported. Use an exec plug-in, a token or a certificate"
    if not (user.token.strip().isascii() and user.token.strip().isprintable()):
        return "`token` must be one line of plain text"
    if (user.client_certificate or user.client_certificate_data) and not (
        user.client_key or user.client_key_data
    ):
        return "`client-certificate` needs `client-key`. Add it"
    return None


def _url(text: str, where: str) -> str:
    with suppress(ValueError):
        if URL(text).host:
            return text
    raise TrimtabError(f"{where} is not a URL. Write one such as https://host:6443")  # it may hold a password


def _find(kind: str, name: str, entries: dict[Path, list[N]]) -> tuple[Path, N]:
    """The entry, and the directory that its relative paths start from."""
    for path, named in entries.items():
        for entry in named:
            if entry.name == name:
                return path.absolute().parent, entry
    known = ", ".join(entry.name for named in entries.values() for entry in named) or "none"
    fault = f"no {kind} is named {name!r}" if name else f"no {kind} is chosen"
    fix = "Pass one with --context" if kind == "context" else "Name one in the context"
    raise TrimtabError(f"{', '.join(map(str, entries))}: {fault}. {fix}; there are: {known}")


def _material(data: str, file: str, home: Path) -> bytes | None:
    if not data:
        return read_file(home / file, "file that the kubeconfig names,") if file else None
    try:
        return base64.b64decode(data)
    except (binascii.Error, ValueError):
        raise TrimtabError("a `-data` field of the kubeconfig is not base64. Export it again") from None
