"""Credentials from a kubeconfig's exec plug-in, such as `aws eks get-token`."""

import asyncio
import base64
import json
import math
import os
import time
from datetime import datetime
from pathlib import Path

import msgspec

from trimtab_core.credentials import Identity
from trimtab_core.documents import Excerpt, Model
from trimtab_core.errors import TrimtabError, shorten

_TIMEOUT_SECONDS = 120


class _Variable(Model):
    name: str
    value: str = ""


class ExecPlugin(Excerpt):
    api_version: str
    command: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Credential(msgspec.Struct):
    status: _Status


async def run_plugin(plugin: ExecPlugin, home: Path, server: str, authority: bytes | None) -> Identity:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        authority_data = base64.b64encode(authority or b"").decode()
        spec["cluster"] = {"server": server, "certificate-authority-data": authority_data}
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    environment = {**os.environ, **{v.name: v.value for v in plugin.env}, "KUBERNETES_EXEC_INFO": request}

    try:
        status = msgspec.json.decode(await _run(plugin, home, environment), type=_Credential).status
    except msgspec.DecodeError:
        status = _Status()
    if not status.token and not status.client_key_data:
        raise TrimtabError(
            f"the credential plug-in {plugin.command} printed no ExecCredential. Run it by hand"
        )

    expiry = status.expiration_timestamp
    key_pair = f"{status.client_certificate_data}\n{status.client_key_data}".encode()
    return Identity(
        authorization=f"Bearer {status.token}" if status.token else None,
        authority=authority,
        key_pair=key_pair if status.client_key_data else None,
        # With no expiry, the credential lasts until the server refuses it.
        valid_seconds=max(1.0, 0.9 * (expiry.timestamp() - time.time())) if expiry else math.inf,
    )


async def _run(plugin: ExecPlugin, home: Path, environment: dict[str, str]) -> bytes:
    command = str(home / plugin.command) if os.sep in plugin.command else plugin.command
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            command, *plugin.args, env=environment, stdin=nothing, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        hint = plugin.install_hint.strip() or "Install it, or correct `command` in the kubeconfig"
        raise TrimtabError(f"cannot run the credential plug-in {command}: {error.strerror}. {hint}") from None
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise TrimtabError(f"the credential plug-in {command} took over {_TIMEOUT_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        said = shorten(complaint.decode(errors="replace").strip(), 300)
        raise TrimtabError(f"the credential plug-in {command} exited with {process.returncode}: {said}")
    return output
