"""Where the API server is, and who we are to it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from trimtab_core.credentials import Identify, Identity
from trimtab_core.files import read_file, read_token

SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, slots=True)
class Cluster:
    server: str
    namespace: str
    identify: Identify
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)


def in_cluster(directory: Path = SERVICE_ACCOUNT_DIRECTORY) -> Cluster | None:
    """The pod's own ServiceAccount, or None outside a pod."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port:
        return None

    async def identify() -> Identity:
        token = read_token(directory / "token")
        return Identity(f"Bearer {token}", read_file(directory / "ca.crt", "cluster's certificate authority"))

    namespace_file = directory / "namespace"
    namespace = namespace_file.read_text().strip() if namespace_file.exists() else "default"
    return Cluster(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}", namespace, identify
    )
