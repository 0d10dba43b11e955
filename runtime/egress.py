"""The egress policy at work: looking up names, dialling what is allowed, and tunnelling through the proxy."""

import asyncio
import re
import socket
import ssl
from contextlib import suppress
from functools import cached_property

from ..domain.egress import Admission, HostList
from ..schema.egress import EgressSettings, ProxySettings

_SEALED = "egress is sealed, and the host is not in egress.{}"
_PRIVATE = "the host is private, loopback or link-local, and is not in egress.allow"
_PROXY_REFUSALS = {
    401: "the proxy did not accept the credentials of egress.proxy",
    403: "the proxy does not allow this connection",
    407: "the proxy did not accept the credentials of egress.proxy",
}
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})\b")
_LONGEST_PROXY_ANSWER = 16 * 1024


class EgressRefused(Exception):
    """Nothing was sent, and trying again will not help. Its text names the cause, and never the host."""


class ProxyRefused(EgressRefused):
    def __init__(self, status: int) -> None:
        super().__init__(f"{_PROXY_REFUSALS[status]} (HTTP {status})")


class NoTunnel(ConnectionError):
    """Nothing was sent, and the trouble may pass. Its text is ours, and safe to show."""


class EgressPolicy:
    """A host is `trusted` if the operator wrote it. docs/egress.md has the rules."""

    def __init__(self, settings: EgressSettings) -> None:
        self.settings = settings
        self._perimeter = settings.perimeter()
        self._allowed = HostList(settings.allow)
        self._bypass = HostList(settings.proxy.bypass if settings.proxy else ())

    def lists(self, host: str) -> bool:
        """Whether `allow` has this host, by its name or as a literal address."""
        return host in self._allowed

    def permits(self, address: str, *, trusted: bool = False) -> bool:
        return self._perimeter.verdict(address, trusted=trusted) is Admission.ADMITTED

    def needs_lookup(self, host: str, *, trusted: bool) -> bool:
        """Whether only its `addresses` can admit a host. Raises EgressRefused if nothing can."""
        verdict = self._perimeter.verdict(host, trusted=trusted)
        if verdict is Admission.REFUSED:
            raise self._refusal(trusted)
        return verdict is Admission.BY_ADDRESS

    def is_proxied(self, host: str) -> bool:
        return self.settings.proxy is not None and host not in self._bypass

    async def addresses(self, host: str, *, trusted: bool) -> list[str]:
        """What may be dialled for a host. Dial exactly these: a second lookup could answer differently."""
        if not self.needs_lookup(host, trusted=trusted):
            return await _look_up(host)
        try:
            found = await _look_up(host)
        except socket.gaierror as error:
            if self.settings.sealed and error.errno == socket.EAI_NONAME:  # as every outside name may, in here
                raise self._refusal(trusted) from None
            raise
        permitted = [address for address in found if self.permits(address, trusted=trusted)]
        if not permitted or (permitted != found and self.is_proxied(host)):  # a proxy picks any of them
            raise self._refusal(trusted)
        return permitted

    async def connect(self, host: str, port: int, *, trusted: bool, timeout: float) -> socket.socket:
        """A TCP connection to the host, or a tunnel to it. Raises EgressRefused or OSError."""
        if not self.is_proxied(host):
            return await _dial_any(await self.addresses(host, trusted=trusted), port, timeout)
        if self.needs_lookup(host, trusted=trusted):
            await self.addresses(host, trusted=trusted)
        assert self.settings.proxy
        return await _tunnel(self.settings.proxy, host, port, timeout)

    @cached_property
    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self.settings.ca_file is not None:
            context.load_verify_locations(self.settings.ca_file)
        return context

    def _refusal(self, trusted: bool) -> EgressRefused:
        """Whoever reads it will add the host to the list that it names, and `allow` opens a host to events too."""
        sealed = _SEALED.format("allow_configured" if trusted else "allow")
        return EgressRefused(sealed if self.settings.sealed else _PRIVATE)


def authority(host: str, port: int) -> str:
    host = host.strip("[]")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _look_up(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


async def _dial_any(addresses: list[str], port: int, timeout: float) -> socket.socket:
    """The first that answers."""
    for address in addresses[:-1]:
        with suppress(OSError):
            return await _dial(address, port, timeout / len(addresses))
    return await _dial(addresses[-1], port, timeout / len(addresses))


async def _dial(address: str, port: int, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(timeout):
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
    except BaseException:
        connection.close()
        raise
    return connection


async def _tunnel(proxy: ProxySettings, host: str, port: int, timeout: float) -> socket.socket:
    if not re.fullmatch(r"[\w.:\[\]-]+", target := authority(host, port), re.ASCII):
        raise EgressRefused("the host is neither a name nor an address")
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}", "User-Agent: Tocsin"]
    if proxy.authorization:
        lines.append(f"Proxy-Authorization: {proxy.authorization}")
    try:
        connection = await _dial_any(await _look_up(proxy.host), proxy.port, timeout)
    except (OSError, UnicodeError):
        raise NoTunnel("could not connect to the proxy") from None
    try:
        status = await _status_after(connection, "\r\n".join([*lines, "", ""]).encode(), timeout)
        if status in _PROXY_REFUSALS:
            raise ProxyRefused(status)
        if status is None:
            raise NoTunnel("the proxy gave no answer in HTTP")
        if not 200 <= status < 300:
            raise NoTunnel(f"the proxy could not reach the host (HTTP {status})")
    except BaseException:
        connection.close()
        raise
    return connection


async def _status_after(connection: socket.socket, request: bytes, timeout: float) -> int | None:
    """Reads a byte at a time, since what follows the answer is the far end's: a mail server speaks first."""
    loop, answer = asyncio.get_running_loop(), bytearray()
    with suppress(OSError):
        async with asyncio.timeout(timeout):
            await loop.sock_sendall(connection, request)
            while len(answer) < _LONGEST_PROXY_ANSWER and (byte := await loop.sock_recv(connection, 1)):
                answer += byte
                if answer.endswith((b"\n\r\n", b"\n\n")):
                    return int(line[1]) if (line := _STATUS_LINE.match(answer)) else None
    return None
