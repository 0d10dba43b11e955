"""Which hosts Tocsin may connect to. Nothing here looks up a name: the answer can be that someone must."""

from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from .addresses import is_listed

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_IETF_ASSIGNMENTS = ip_network("192.0.0.0/24")  # holds a cloud's metadata address; older Pythons call it global
_THIS_MACHINE = ("localhost", "*.localhost")


class Admission(Enum):
    ADMITTED = auto()
    REFUSED = auto()
    BY_ADDRESS = auto()  # it is a name, and what that resolves to decides


class HostList:
    """Addresses, ranges, names, and names that start with `*.`."""

    def __init__(self, entries: Collection[str]) -> None:
        self._names = set(entries)
        self._networks = []
        for entry in self._names:
            with suppress(ValueError):
                self._networks.append(ip_network(entry, strict=False))

    def __contains__(self, host: str) -> bool:
        """By its name, or as a literal address."""
        if (address := _literal(host)) is None:
            return is_listed(host, self._names)
        return any(address in network for network in self._networks)

    def could_hold(self, name: str) -> bool:
        """Whether it has a range that the name might resolve into. Nobody's server has a name in the local ones."""
        is_own = is_listed(name, _THIS_MACHINE)
        return any(is_own if network.is_loopback else not network.is_link_local for network in self._networks)


class Perimeter:
    """A host is `trusted` if the operator wrote it, and not if it came from an event or through the API."""

    def __init__(self, allow: Collection[str], allow_configured: Collection[str], *, sealed: bool) -> None:
        self._sealed = sealed
        self._listed = {False: HostList(allow), True: HostList((*allow, *allow_configured))}

    def verdict(self, host: str, *, trusted: bool) -> Admission:
        listed = self._listed[trusted]
        if (trusted and not self._sealed) or host in listed:
            return Admission.ADMITTED
        if (address := _literal(host)) is not None:
            return Admission.ADMITTED if not self._sealed and _is_public(address) else Admission.REFUSED
        # A lookup carries its name to the outside, so none is made that could only end in a refusal.
        return Admission.BY_ADDRESS if not self._sealed or listed.could_hold(host) else Admission.REFUSED


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, or the IPv4 one that this stands for. None for a name."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        address = address.sixtofour or address
    routable = address in _GLOBAL_UNICAST if address.version == 6 else address not in _IETF_ASSIGNMENTS
    return routable and address.is_global and not address.is_multicast
