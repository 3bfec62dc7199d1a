"""A request's path and query, read once. What is authorised and what is served come from the same reading."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from trimtab_adapter.api.status import BadRequest, NotFound
from trimtab_adapter.auth.user import Access
from trimtab_core.selectors import Selector, parse_selector

_MAX_PARAMETERS = 32
_MAX_PATH_LENGTH = 2048
_MAX_KEPT_LENGTH = 1024


@dataclass(frozen=True, slots=True)
class Call:
    access: Access
    params: Mapping[str, str]

    @property
    def is_pretty(self) -> bool:
        return self.params.get("pretty") == "true"

    @property
    def metric(self) -> str:
        """Its name. In the resource metrics API, `pods` or `nodes`."""
        access = self.access
        return access.subresource or (access.resource == "metrics" and access.name) or access.resource

    def selector(self, parameter: str) -> Selector:
        return parse_selector(self.params.get(parameter, ""))


def parse_call(target: str) -> Call:
    return _parse_kept(target) if len(target) <= _MAX_KEPT_LENGTH else _parse(target)


def _parse(target: str) -> Call:
    """As the API server splits /apis/GROUP/VERSION[/namespaces/NS]/RESOURCE[/NAME[/SUBRESOURCE]]."""
    raw_path, _, query = target.partition("?")
    if len(raw_path) > _MAX_PATH_LENGTH:
        raise BadRequest(f"the path is over {_MAX_PATH_LENGTH} characters")
    try:
        path = unquote(raw_path, errors="strict")
        params = dict(reversed(parse_qsl(query, errors="strict", max_num_fields=_MAX_PARAMETERS)))
        (path + query).encode()
    except ValueError:
        raise BadRequest(f"the URL is not UTF-8, or has over {_MAX_PARAMETERS} parameters") from None

    steps = path.strip("/").split("/")
    if len(steps) < 4 or steps[0] != "apis":
        return Call(Access("get", path=path.rstrip("/") or "/"), params)
    _, group, version, *rest = steps
    namespace = ""
    if rest[0] == "namespaces" and len(rest) > 2:
        _, namespace, *rest = rest
    if len(rest) > 3 or "" in steps:
        raise NotFound
    verb = (
        "get"
        if len(rest) > 1
        else "watch"
        if params.get("watch", "0").lower() not in ("0", "false")
        else "list"
    )
    return Call(Access(verb, "", group, version, namespace, *rest), params)


_parse_kept = lru_cache(maxsize=1024)(_parse)  # an HPA sends the same few for its whole life
