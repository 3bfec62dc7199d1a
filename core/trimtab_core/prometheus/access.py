"""How to reach Prometheus: the `prometheus` settings, and the credentials and proxies that they imply."""

import base64
import ipaddress
import re
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from trimtab_core.credentials import Identity
from trimtab_core.documents import Duration, Model
from trimtab_core.documents.forms import form
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file, read_key_pair, read_token


def _header_value(text: str) -> str:
    if not text.isprintable():
        raise ValueError("a header's value must be one line of text")
    return text


def _proxy_url(text: str) -> str:
    if text and not _is_http(text):
        raise ValueError("the proxy's URL needs http:// or https:// and a host, as in http://proxy:3128")
    return text


def _is_http(text: str) -> bool:
    try:
        return (url := URL(text)).scheme in ("http", "https") and bool(url.host)
    except ValueError:
        return False


HeaderName = Annotated[
    str,
    *form(
        r"^[-!#$%&'*+.^_`|~0-9A-Za-z]+$",
        "a header's name",
        "Use letters, digits and -, with no space or colon",
        may_be_secret=True,
    ),
]
HeaderValue = Annotated[str, AfterValidator(_header_value)]


class BasicAuth(Model):
    username: str
    password_file: Path
    """Read again as it rotates."""


class TlsAccess(Model):
    ca_file: Path | None = None
    """The authority to trust. The default is the system's."""
    cert_file: Path | None = None
    """A client certificate."""
    key_file: Path | None = None
    """Its key."""
    server_name: str | None = None
    """The name to expect in the server's certificate, if not the URL's."""
    insecure_skip_verify: bool = False
    """Accept any certificate."""

    @model_validator(mode="after")
    def _whole_pair(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("a client certificate needs its key. Give both files, or neither")
        return self


class SigV4(Model):
    region: str
    """The workspace's AWS region."""
    service: str = "aps"
    """The AWS service to sign for."""


class Access(Model):
    timeout: Annotated[Duration, Field(gt=0)] = 10
    """For a call to one server, its wait in the queue included."""
    concurrency: int = Field(16, ge=1)
    """The most calls at once."""
    method: Literal["GET", "POST"] = "GET"
    """`GET` still posts a long query."""
    headers: dict[HeaderName, HeaderValue] = Field({}, repr=False)
    """Sent with every call."""
    bearer_token_file: Path | None = None
    """Read again as it rotates."""
    basic_auth: BasicAuth | None = None
    """In place of a token."""
    sigv4: SigV4 | None = Field(None, alias="sigv4")
    """For Amazon Managed Prometheus. It needs the extra `aws`."""
    tls: TlsAccess = TlsAccess()
    proxy_url: Annotated[str, AfterValidator(_proxy_url)] | None = Field(None, repr=False)
    """The default comes from `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`."""

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if sum(way is not None for way in (self.bearer_token_file, self.basic_auth, self.sigv4)) > 1:
            raise ValueError("bearerTokenFile, basicAuth and sigv4 exclude each other. Keep one")
        return self

    def identity(self, base: Identity) -> Identity:
        """Reads the files afresh. Whatever they do not give comes from `base`."""
        authorization, authority, key_pair = base.authorization, base.authority, base.key_pair
        if self.bearer_token_file:
            authorization = f"Bearer {read_token(self.bearer_token_file)}"
        if self.basic_auth:
            password = read_file(self.basic_auth.password_file, "password file").rstrip(b"\r\n")
            authorization = basic_authorization(self.basic_auth.username, password)
        if self.tls.ca_file:
            authority = read_file(self.tls.ca_file, "certificate authority")
        if self.tls.cert_file and self.tls.key_file:
            key_pair = read_key_pair(self.tls.cert_file, self.tls.key_file)
        return Identity(authorization, authority, key_pair, min(base.valid_seconds, 10))

    def proxy_for(self, url: URL) -> str | None:
        """The setting, or else what Go makes of HTTP_PROXY, HTTPS_PROXY and NO_PROXY."""
        if self.proxy_url:
            return self.proxy_url
        proxies, host = urllib.request.getproxies_environment(), url.host or ""
        if host == "localhost" or _is_within(host, ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]):
            return None
        if urllib.request.proxy_bypass_environment(f"{host}:{url.port}", proxies):  # type: ignore[attr-defined]
            return None
        proxy = proxies.get(url.scheme)
        return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _is_within(host: str, networks: Sequence[str]) -> bool:
    for network in networks:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False):
                return True
    return False


def basic_authorization(user: str, password: bytes) -> str:
    return "Basic " + base64.b64encode(user.encode() + b":" + password).decode()


def parse_urls(text: str) -> list[URL]:
    """One URL, or several with commas between, the preferred one first."""
    parts = [part.strip() for part in re.split(r",\s*(?=https?://)", text)]
    if not all(map(_is_http, parts)):
        raise TrimtabError("the Prometheus URL needs a scheme and a host, as in http://prometheus:9090")
    return list(map(URL, parts))
