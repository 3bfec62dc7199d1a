"""A pod's ServiceAccount, and the file that holds its token."""

from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.manifests import manifest


class Account:
    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.user = f"system:serviceaccount:{NAMESPACE}:{name}"
        self.token_file = sandbox.processes.directory / f"{name}.token"
        self._admin = sandbox.admin
        self._name = name
        self._generation = 0

    async def renew_token(self) -> None:
        """Each token is bound to a Secret of its own, so that it can be revoked."""
        secret = f"{self._name}-token-{self._generation + 1}"
        await self._admin.apply(manifest("v1", "Secret", NAMESPACE, secret))
        draft = self.token_file.with_suffix(".draft")
        draft.write_text(await self._admin.token(NAMESPACE, self._name, secret))
        draft.replace(self.token_file)
        self._generation += 1

    async def revoke_last_token(self) -> None:
        await self._admin.delete("secrets", NAMESPACE, f"{self._name}-token-{self._generation - 1}")
