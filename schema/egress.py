"""The `egress` section of the configuration."""

import base64
import re
import ssl
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Annotated
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import AfterValidator, FilePath, SecretStr

from ..domain.addresses import host_of
from ..domain.egress import Perimeter
from ..domain.fields import OneOrMore, OrDefault, Validated, short_for

_HOST_NAME = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")
_PROXY_URL = re.compile(r"http://([^/?#\s]*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?/?", re.I | re.A)
_BLANK = SecretStr("")


def _network_or_host(entry: str) -> str:
    entry = entry.strip().lower().strip("[]").removesuffix(".")
    if not _HOST_NAME.fullmatch(entry):
        try:
            ip_network(entry, strict=False)
        except ValueError:
            raise ValueError(
                "must be an IP address, a range such as 10.0.0.0/8, or a host name or *.domain, with no scheme or port"
            ) from None
    return entry


def _certificates(path: FilePath) -> FilePath:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise ValueError("not a readable file of PEM certificates") from None
    return path


def _proxy_url(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()
    url = url if "://" in url else f"http://{url}"
    if url.lower().startswith(("https:", "socks")):
        raise ValueError("must start with http://; TLS runs inside the tunnel, and SOCKS is not supported")
    if not (_PROXY_URL.fullmatch(url) and host_of(url)):
        raise ValueError("must be like http://proxy.internal:3128; a password with / ? or # goes under `password`")
    return SecretStr(url)


Hosts = OneOrMore[Annotated[str, AfterValidator(_network_or_host)]]


@dataclass(frozen=True)
class ProxySettings(Validated):
    url: Annotated[SecretStr, AfterValidator(_proxy_url)]  #: `http://host:port`. It may hold the login.
    username: SecretStr = _BLANK  #: For Basic authentication.
    password: SecretStr = _BLANK  #: That user's.
    bypass: Hosts = ()  #: Hosts that are dialled directly.

    def __post_init__(self) -> None:
        if self._parts.username is not None and (self.username or self.password):
            raise ValueError("has credentials both in its url and beside it")
        if self.password and not self.username:
            raise ValueError("has a password and no username")

    @property
    def host(self) -> str:
        return self._parts.hostname or ""

    @property
    def port(self) -> int:
        return self._parts.port or 80

    @property
    def authorization(self) -> str | None:
        """The value of `Proxy-Authorization`."""
        username = self.username.get_secret_value().strip() or unquote(self._parts.username or "")
        password = self.password.get_secret_value().rstrip("\r\n") or unquote(self._parts.password or "")
        return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode() if username else None

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())


@dataclass(frozen=True)
class EgressSettings(Validated):
    allow: Hosts = ()  #: Hosts that anything may reach, addresses from events included.
    #: Certificate authorities to trust besides the system's, in PEM.
    ca_file: Annotated[FilePath, AfterValidator(_certificates)] | None = None
    sealed: bool = False  #: Refuse every host that is not listed.
    #: When sealed: more hosts, for what the operator wrote and never for an event or the API.
    allow_configured: Hosts = ()
    #: An HTTP proxy. Its URL alone will do.
    proxy: Annotated[ProxySettings | None, short_for("url"), OrDefault] = None

    def perimeter(self) -> Perimeter:
        return Perimeter(self.allow, self.allow_configured, sealed=self.sealed)
