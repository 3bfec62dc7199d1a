"""Certificates and tokens that change under a running member."""

import asyncio
import ssl
from base64 import b64decode
from contextlib import closing, suppress

from soak.faults.strike import Strike, insist
from soak.rig.chart import MAIN, SIZING
from soak.rig.pod import Pod
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.processes import LOOPBACK
from trimtab.sandbox.waiting import until
from trimtab_core.errors import TrimtabError

_SWITCH_SECONDS = 30


async def rotate_certificate(strike: Strike) -> None:
    """trimtab makes a new authority when its Secret goes. It counts once a member serves under that one."""
    deployment, admin = strike.pick((MAIN, SIZING)), strike.rig.sandbox.admin
    pods = strike.live_pods(deployment)
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.check_hostname = False

    async def has_switched() -> bool:
        secret = await admin.get("secrets", NAMESPACE, deployment.authority_secret)
        trust.load_verify_locations(cadata=b64decode(secret["data"]["authority.crt"]).decode())
        await asyncio.sleep(0.5)  # each failed handshake costs the member something
        return any([await _shakes_hands(pod, trust) for pod in strike.live_pods(deployment)])

    with strike.alone_on(deployment.authority_secret):
        strike.begin(pods)
        await insist(lambda: admin.delete("secrets", NAMESPACE, deployment.authority_secret))
        with suppress(TrimtabError):
            strike.took_effect = await until("a new certificate", has_switched, seconds=_SWITCH_SECONDS)


async def rotate_token(strike: Strike) -> None:
    """It lasts until the API server refuses the old token, which it remembers for up to 10 seconds."""
    pod, rig = strike.one_pod(), strike.rig

    async def is_refused(token: str) -> bool:
        url, headers = f"{rig.sandbox.control_plane.url}/api", {"Authorization": f"Bearer {token}"}
        await asyncio.sleep(0.5)
        async with rig.session.get(url, headers=headers) as reply:
            return reply.status == 401

    with strike.alone_on(f"the token of {pod.name}"):
        old = pod.account.token_file.read_text()
        await insist(pod.account.renew_token)
        strike.begin([pod])
        await insist(pod.account.revoke_last_token)
        strike.took_effect = await until("the old token's refusal", lambda: is_refused(old), seconds=180)


async def _shakes_hands(pod: Pod, trust: ssl.SSLContext) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection(
            LOOPBACK, pod.secure_port, ssl=trust, ssl_handshake_timeout=2
        )
        with closing(writer):
            return True
    return False
