"""trimtab's only public Python: what a cloud provider implements.

A provider is a package that names a `Connect` function in the entry-point group `trimtab.providers`.
`ProviderConformance` is the test suite for one, and the only name here that needs pytest.
"""

from typing import TYPE_CHECKING

from trimtab_scaler.providers.conformance.rig import Fault, Rig, Truth
from trimtab_scaler.providers.protocol import (
    CapacityType,
    CloudProvider,
    Connect,
    GroupState,
    Host,
    Instance,
    InstanceState,
    LaunchFailure,
    NodeTemplate,
    ProviderError,
    Refused,
    Taint,
    Throttled,
)

if TYPE_CHECKING:
    from trimtab_scaler.providers.conformance.suite import ProviderConformance as ProviderConformance

__all__ = [
    "CapacityType",
    "CloudProvider",
    "Connect",
    "Fault",
    "GroupState",
    "Host",
    "Instance",
    "InstanceState",
    "LaunchFailure",
    "NodeTemplate",
    "ProviderError",
    "Refused",
    "Rig",
    "Taint",
    "Throttled",
    "Truth",
]


def __getattr__(name: str) -> object:
    if name != "ProviderConformance":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        import pytest
    except ModuleNotFoundError:
        raise ImportError(
            "the suite needs pytest. In trimtab's source: pip install '.[conformance]'"
        ) from None
    # Without this, a failed assertion in the suite would show none of its values.
    pytest.register_assert_rewrite(
        "trimtab_scaler.providers.conformance.suite", "trimtab_scaler.providers.conformance.steps"
    )
    from trimtab_scaler.providers.conformance.suite import ProviderConformance

    globals()[name] = ProviderConformance
    return ProviderConformance
