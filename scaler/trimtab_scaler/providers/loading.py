"""Providers are plug-ins, ours included."""

from importlib.metadata import entry_points

from trimtab_core.errors import TrimtabError
from trimtab_scaler.providers.protocol import Connect

ENTRY_POINT_GROUP = "trimtab.providers"


def load_provider(name: str) -> Connect:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise TrimtabError(
            f"nodes.providers.{name}: no such provider is installed. Install its package, or use one of: "
            + ", ".join(sorted(installed.names))
        )
    connect: Connect = installed[name].load()
    return connect
