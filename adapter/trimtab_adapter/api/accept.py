"""The Accept header. Kubernetes clients list what they want in order, and decode by what they get."""

from collections.abc import Collection
from functools import lru_cache

from trimtab_adapter.api.replies import JSON
from trimtab_adapter.api.status import NotAcceptable

TABLE = f"{JSON};g=meta.k8s.io;v=v1;as=Table"
DISCOVERY_V2 = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
DISCOVERY_V2BETA1 = f"{JSON};g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"


@lru_cache(maxsize=64)
def choose_form(accept: str, offered: Collection[str] = ()) -> str:
    """The first acceptable of plain JSON and the `offered` forms."""
    for choice in (accept or "*/*").split(","):
        media_type, *parameters = (part.strip() for part in choice.split(";"))
        named = dict(parameter.partition("=")[::2] for parameter in parameters)
        if media_type in (JSON, "application/*", "*/*"):
            form = f"{JSON};g={named.get('g')};v={named.get('v')};as={named['as']}" if "as" in named else JSON
            if form == JSON or form in offered:
                return form
    raise NotAcceptable(f"only {JSON} is served")
