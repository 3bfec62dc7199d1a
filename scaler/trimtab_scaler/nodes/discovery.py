"""A NodeGroup in Observe mode for each group that a provider finds marked for autoscaling."""

import re
import zlib
from collections.abc import Collection

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import Request
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.nodes.clouds import Clouds
from trimtab_scaler.nodes.priorities import short_name
from trimtab_scaler.resources.node_group import DISCOVERED, NODE_GROUPS
from trimtab_scaler.resources.pause import RELEASED, WITH_THE_REST
from trimtab_scaler.resources.stored import Stored


def name_for(provider: str, group: str, taken: Collection[str]) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", short_name(group).lower())[:63].strip("-")
    if plain and plain not in taken:
        return plain
    return f"{plain[:54].strip('-') or 'group'}-{zlib.crc32(f'{provider}/{group}'.encode()):08x}"


async def discover(provider: str, clouds: Clouds, groups: WatchCache[Stored], writer: Writer) -> None:
    found = {group.lower(): group for group in await clouds.call(provider, lambda cloud: cloud.discover())}
    groups.require_current()
    taken = {stored.metadata.name for stored in groups.values()}
    own = [stored for stored in groups.values() if stored.spec.get("provider") == provider]
    known = {str(stored.spec.get("id") or stored.metadata.name).lower(): stored for stored in own}
    all_released = any(each.metadata.annotations.get(RELEASED) == WITH_THE_REST for each in groups.values())
    annotations = {RELEASED: WITH_THE_REST} if all_released else {}
    requests = []
    for key in sorted(found.keys() - known.keys()):
        name = name_for(provider, found[key], taken)
        taken.add(name)
        body = {
            "apiVersion": NODE_GROUPS.api_version,
            "kind": NODE_GROUPS.kind,
            "metadata": {"name": name, "labels": {DISCOVERED: "true"}, "annotations": annotations},
            "spec": {"provider": provider, "id": found[key], "mode": Mode.OBSERVE},
        }
        requests.append(Request("POST", NODE_GROUPS.path(), body))
    for key in known.keys() - found.keys():
        metadata = known[key].metadata
        # One that a person has edited is theirs.
        if DISCOVERED in metadata.labels and metadata.generation == 1:
            options = {"preconditions": {"uid": metadata.uid, "resourceVersion": metadata.resource_version}}
            requests.append(Request("DELETE", NODE_GROUPS.path(name=metadata.name), options))
    failure = None
    for request in requests:
        try:
            await writer.report(request)
        except TrimtabError as error:
            failure = error
    if failure:
        raise failure
