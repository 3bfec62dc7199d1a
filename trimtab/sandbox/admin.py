"""The sandbox's cluster as its administrator sees it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.resources import Resource

Manifest = dict[str, Any]


class Admin:
    """Kinds are named as for kubectl: `deployments`, `autoscaler`."""

    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self.kube = kube
        self._discovery = Discovery(kube, clock)

    async def apply(self, *manifests: Mapping[str, Any]) -> None:
        for manifest in manifests:
            metadata = manifest["metadata"]
            resource = await self._resource(manifest["kind"], manifest["apiVersion"].rpartition("/")[0])
            path = resource.path(metadata.get("namespace", "default"), metadata["name"])
            params = {"fieldManager": "sandbox", "force": "true"}
            await self.kube.send(
                Request("PATCH", path, manifest, params, patch_type="application/apply-patch+yaml")
            )
            if manifest["kind"] == "CustomResourceDefinition":
                # Discovery may still recall an earlier CRD of this name, and so prove nothing.
                await until(metadata["name"], partial(self._is_established, path))

    async def _is_established(self, path: str) -> bool:
        conditions = (await self.kube.get(path, Manifest)).get("status", {}).get("conditions") or []
        return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

    async def get(self, kind: str, namespace: str, name: str, subresource: str = "") -> Manifest:
        return await self.kube.get((await self._resource(kind)).path(namespace, name, subresource), Manifest)

    async def items(self, kind: str, namespace: str = "", selector: str = "") -> list[Manifest]:
        listed = await self.kube.get(
            (await self._resource(kind)).path(namespace), Manifest, {"labelSelector": selector}
        )
        return list(listed["items"])

    async def patch(
        self, kind: str, namespace: str, name: str, patch: Manifest, subresource: str = ""
    ) -> None:
        await self.kube.send(
            Request("PATCH", (await self._resource(kind)).path(namespace, name, subresource), patch)
        )

    async def delete(self, kind: str, namespace: str, name: str) -> None:
        try:
            await self.kube.send(Request("DELETE", (await self._resource(kind)).path(namespace, name)))
        except KubeError as error:
            if error.code != 404:
                raise

    async def token(self, namespace: str, account: str, bound_to_secret: str = "") -> str:
        """A token that is bound to a Secret is good only while that Secret exists."""
        await self.apply(
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"namespace": namespace, "name": account},
            }
        )
        path = (await self._resource("serviceaccounts")).path(namespace, account, "token")
        spec: Manifest = {"expirationSeconds": 30 * 86400}
        if bound_to_secret:
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Secret", "name": bound_to_secret}
        reply = await self.kube.send(Request("POST", path, {"spec": spec}))
        return str(reply.decode(Manifest)["status"]["token"])

    async def _resource(self, kind: str, group: str = "") -> Resource:
        found: Resource = await until(
            f"the kind {kind}", lambda: self._discovery.find(lambda kinds: kinds.by_name(kind, group))
        )
        return found
