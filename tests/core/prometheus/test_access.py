"""Reaching the real Prometheus through a gateway that demands whatever a test asks of it."""

import base64
import hashlib
import hmac
import ssl
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp
import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry
from yarl import URL

from trimtab_core.certificates import new_authority, new_client_certificate, new_server_certificate
from trimtab_core.clock import Clock
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.answers import Outcome
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.serving import listen

LONG_QUERY = "vector(1)" + " " * 1000


def client(urls, **access):
    return connect(
        Endpoint(parse_urls(urls), Access.model_validate(access)),
        Clock(),
        PrometheusMetrics(CollectorRegistry()),
    )


async def works(prometheus, query="vector(1) + 0"):
    answer = await prometheus.instant(query)
    return [sample.value for sample in answer.items] == [1]


@pytest.fixture
def gateway(sandbox):
    @asynccontextmanager
    async def start(admits, refusal=401, tls=None):
        async def handle(request):
            body = await request.read()
            if not admits(request, body):
                return web.Response(status=refusal, text=str(request.headers))
            url = URL(
                f"{sandbox.prometheus.url}/api/v1/{request.raw_path.partition('/api/v1/')[2]}", encoded=True
            )
            headers = {"Content-Type": request.content_type}
            async with (
                aiohttp.ClientSession() as session,
                session.request(request.method, url, data=body, headers=headers) as reply,
            ):
                return web.Response(status=reply.status, body=await reply.read())

        async with listen(handle, "127.0.0.1", 0, tls) as port:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"

    return start


async def test_a_rotated_token_is_used_at_once_and_never_shown(gateway, tmp_path):
    token_file, accepted = tmp_path / "token", ["Bearer first"]
    token_file.write_text("first\n")
    async with (
        gateway(lambda request, _: request.headers["Authorization"] in accepted) as url,
        client(url, bearerTokenFile=token_file) as prometheus,
    ):
        assert await works(prometheus)
        accepted[0] = "Bearer second"
        assert (await prometheus.instant("up")).problem == "Prometheus answered 401. Check the credentials"
        token_file.write_text("second")
        assert await works(prometheus)


async def test_basic_auth_from_a_file_or_the_url(gateway, tmp_path):
    (tmp_path / "password").write_text("p@ss\n")
    expected = "Basic " + base64.b64encode(b"me:p@ss").decode()
    async with gateway(lambda request, _: request.headers.get("Authorization") == expected) as url:
        async with client(
            url, basicAuth={"username": "me", "passwordFile": tmp_path / "password"}
        ) as prometheus:
            assert await works(prometheus)
        async with client(url.replace("//", "//me:p%40ss@")) as prometheus:
            assert await works(prometheus)


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_tenant_header_a_path_prefix_and_the_urls_own_parameters(gateway, method):
    def admits(request, _body):
        seen = request.method, request.path, request.headers["X-Scope-OrgID"], request.query["dedup"]
        return seen == (method, "/prometheus/api/v1/query", "a|b", "true")

    async with (
        gateway(admits) as url,
        client(
            f"{url}/prometheus/?dedup=true", method=method, headers={"X-Scope-OrgID": "a|b"}
        ) as prometheus,
    ):
        assert await works(prometheus)


async def test_a_long_query_falls_back_to_get_where_post_is_refused(gateway):
    async with (
        gateway(lambda request, _: request.method == "GET", refusal=405) as url,
        client(url) as prometheus,
    ):
        assert await works(prometheus, LONG_QUERY)


async def test_mutual_tls(gateway, tmp_path):
    authority = new_authority("monitoring")
    authority_file, _ = authority.save(tmp_path, "ca")
    certificate, key = new_client_certificate(authority, "trimtab").save(tmp_path, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority_file)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*new_server_certificate(authority, ["prometheus.svc"]).save(tmp_path, "server"))
    whole = {
        "caFile": authority_file,
        "certFile": certificate,
        "keyFile": key,
        "serverName": "prometheus.svc",
    }
    async with gateway(lambda *_: True, tls=tls) as url:
        for left_out, expected in (
            ((), True),
            (("caFile",), False),
            (("certFile", "keyFile"), False),
            (("serverName",), False),
        ):
            async with client(url, tls={k: v for k, v in whole.items() if k not in left_out}) as prometheus:
                assert await works(prometheus) is expected


async def test_a_proxy(gateway, sandbox):
    behind = f"127.0.0.1:{sandbox.processes.free_port()}"
    async with (
        gateway(lambda request, _: request.headers["Host"] == behind) as proxy,
        client(f"http://{behind}", proxyUrl=proxy) as prometheus,
    ):
        assert await works(prometheus)


@pytest.mark.parametrize(
    ("url", "proxy"),
    [("http://prometheus.example", "http://proxy.example:3128"), ("https://prometheus.example", None),
     ("http://prometheus.monitoring.svc:9090", None), ("http://192.0.2.9", None),
     ("http://localhost:9090", None)],
)  # fmt: skip
def test_proxy_variables_are_read_as_go_reads_them(monkeypatch, url, proxy):
    environment = {"HTTP_PROXY": "proxy.example:3128", "NO_PROXY": ".svc, 192.0.2.0/24"}
    monkeypatch.setattr("os.environ", environment)
    assert Access().proxy_for(URL(url)) == proxy


def has_valid_signature(request, body):
    """AWS's published algorithm, written apart from the library that signs."""
    fields = dict(
        part.split("=")
        for part in request.headers["Authorization"].removeprefix("AWS4-HMAC-SHA256 ").split(", ")
    )
    scope, names = fields["Credential"].removeprefix("testing/"), fields["SignedHeaders"]
    query = "&".join(
        f"{quote(key, safe='')}={quote(value, safe='')}" for key, value in sorted(request.query.items())
    )
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(
        (request.method, request.path, query, headers, names, hashlib.sha256(body).hexdigest())
    )
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = b"AWS4not-a-secret"
    for part in (
        *scope.split("/"),
        "\n".join(("AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest)),
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == fields["Signature"] and scope.endswith("/eu-west-1/aps/aws4_request")


async def test_sigv4(gateway, monkeypatch, tmp_path):
    environment = {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "not-a-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
    }
    monkeypatch.setattr("os.environ", environment)
    async with (
        gateway(has_valid_signature, refusal=403) as url,
        client(f"{url}/workspaces/ws-1", sigv4={"region": "eu-west-1"}) as prometheus,
    ):
        assert await works(prometheus, 'vector(1) or up{a=~"b/c*"} > 9')
        assert await works(prometheus, LONG_QUERY)


async def test_failover_stays_with_the_server_that_works(gateway, sandbox):
    asked, dead = [], f"http://127.0.0.1:{sandbox.processes.free_port()}"
    async with (
        gateway(lambda *_: asked.append("sick"), refusal=503) as sick,
        client(f"{dead},{sick},{sandbox.prometheus.url}") as prometheus,
    ):
        assert await works(prometheus)
        assert await works(prometheus)
        assert (await prometheus.instant("sum(")).outcome is Outcome.FAILED
    assert asked == ["sick"]
