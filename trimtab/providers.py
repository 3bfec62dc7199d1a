"""trimtab's only public Python: what a cloud provider implements.

A provider is a package that names a `Connect` function in the entry-point group `trimtab.providers`.
"""

from trimtab_scaler.providers.protocol import (
    CloudProvider,
    Connect,
    GroupState,
    Instance,
    InstanceState,
    NodeTemplate,
    ProviderError,
    Refused,
    Taint,
)

__all__ = [
    "CloudProvider",
    "Connect",
    "GroupState",
    "Instance",
    "InstanceState",
    "NodeTemplate",
    "ProviderError",
    "Refused",
    "Taint",
]
