"""An admission webhook that makes the real API server refuse one subresource in one namespace."""

import base64
import ssl
from contextlib import asynccontextmanager

from aiohttp import web

from trimtab.sandbox.install import serving_certificate
from trimtab.sandbox.manifests import manifest
from trimtab_core.serving import listen


@asynccontextmanager
async def refusing(sandbox, namespace, subresource, status_code):
    """`status_code` is awaited for each request. The API server takes a moment to start asking."""

    async def refuse(request):
        review = await request.json()
        answer = {
            "uid": review.pop("request")["uid"],
            "allowed": False,
            "status": {"code": await status_code()},
        }
        return web.json_response(review | {"response": answer})

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*serving_certificate(sandbox, "refusals"))
    authority = base64.b64encode(sandbox.control_plane.authority.certificate_pem).decode()
    async with listen(refuse, "127.0.0.1", 0, tls) as port:
        webhook = {
            "name": "refusals.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{port}", "caBundle": authority},
            "rules": [
                {"apiGroups": ["*"], "apiVersions": ["*"], "resources": [subresource], "operations": ["*"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        await sandbox.admin.apply(manifest(*kind, "", namespace, webhooks=[webhook]))
        try:
            yield
        finally:
            await sandbox.admin.delete("validatingwebhookconfigurations", "", namespace)
