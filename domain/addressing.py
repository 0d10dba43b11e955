"""Finds the addresses that an action, or a recipient of a direct message, stands for."""

import re
import zlib
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from .addresses import ACCOUNT_BOUND, BY_PHONE, MAX_ADDRESS_LENGTH, Channel, endpoint_of, endpoint_on
from .catalogue import Action, Catalogue, Destination, Person, Tenant
from .deliveries import Addressee
from .events import Recipient
from .phones import e164
from .reasons import Reason, Refusal
from .routes import Routes, routes_of
from .sections import Section
from .templating import Variables, fill, is_template


def addresses_on(channel: Channel, person_id: str, person: Person) -> tuple[str, ...]:
    match channel:
        case Channel.EMAIL:
            address = person.email
        case Channel.SMS | Channel.VOICE:
            address = person.phone
        case Channel.CHAT:
            address = person.chat
        case Channel.PAGER:
            address = person.pager
        case Channel.PUSH:
            return person.devices
        case Channel.INBOX:
            address = person_id
        case Channel.WEBHOOK:
            address = None
    return (address,) if address else ()


class _Written(NamedTuple):
    addresses: tuple[str, ...]  # at least one
    trusted: bool
    from_api: bool
    destination: Destination | None = None


def addressees_of(
    routes: Routes, tenant: Tenant, order: Action | Recipient, variables: Variables, *, declared: bool
) -> list[tuple[Addressee, Refusal | None]]:
    """At least one, each with its fault if it has one. `declared` says that the action is the file's."""
    try:
        addresses, trusted, from_api, destination = _written(tenant, order, variables, declared)
    except Refusal as refusal:
        return [(Addressee(person=order.person), refusal)]
    order = order if destination is None else action_at(destination, order)
    secrets = (destination and destination.secret) or ()
    found: list[tuple[Addressee, Refusal | None]] = []
    for address in addresses:
        try:
            addressee = addressee_of(routes, tenant, order, address, trusted=trusted)
        except Refusal as refusal:
            shown = address.strip() if refusal.reason is Reason.INVALID_RECIPIENT else ""
            found.append((Addressee(shown, order.person), refusal))
        else:
            if from_api or secrets:
                addressee = structs.replace(addressee, from_api=from_api, secrets=secrets)
            found.append((addressee, None))
    if order.person is None or order.address is not None:
        return found
    listing = tuple(checksum(endpoint_on(order.channel, addressee.address)) for addressee, _ in found)
    return [(structs.replace(addressee, listing=listing), fault) for addressee, fault in found]


def can_reach(catalogue: Catalogue, tenant: str, scope: str | None, way: Recipient) -> bool:
    """Whether it has an address, and that a provider."""
    routes, channel = routes_of(catalogue), way.channel
    found = addressees_of(routes, catalogue.tenants[tenant], way, Variables({}), declared=False)
    return any(
        not (fault or routes.refusal(channel, addressee, routes.route(tenant, scope, channel, addressee)))
        for addressee, fault in found
    )


def checksum(endpoint: str) -> int:
    return zlib.crc32(endpoint.encode())


def action_at(destination: Destination, order: Action | Recipient) -> Action:
    """A destination's own provider comes before the action's."""
    own = destination.provider if destination.channel is order.channel else None
    return Action(order.channel, provider=own or (order.provider if isinstance(order, Action) else None))


def _written(tenant: Tenant, order: Action | Recipient, variables: Variables, declared: bool) -> _Written:
    if order.destination is not None:
        if (destination := tenant.destinations.get(order.destination)) is None:
            raise Refusal(Reason.UNKNOWN_PERSON, "destination: the tenant has none of that name")
        if not destination.suits(order.channel):
            raise Refusal(Reason.INVALID_RECIPIENT, f"destination: it is for {destination.channel}")
        declared = tenant.is_declared(Section.DESTINATIONS, order.destination)
        return _Written((destination.address,), declared, not declared, destination)
    if order.address is None:
        person = tenant.people.get(order.person or "")
        if order.person is None or person is None:
            raise Refusal(Reason.UNKNOWN_PERSON, "person: the tenant has nobody of that name")
        declared = tenant.is_declared(Section.PEOPLE, order.person)
        return _Written(addresses_on(order.channel, order.person, person) or ("",), declared, not declared)
    if isinstance(order, Recipient):
        return _Written((order.address,), False, False)
    try:
        return _Written((fill(order.address, variables),), declared and not is_template(order.address), not declared)
    except Refusal as refusal:
        raise Refusal(refusal.reason, f"address: {refusal.detail}") from None


def addressee_of(
    routes: Routes, tenant: Tenant, order: Action | Recipient, address: str, *, trusted: bool
) -> Addressee:
    """With the address as its provider takes it. Raises Refusal."""
    channel, via = order.channel, order.provider if isinstance(order, Action) else None
    if len(address) > MAX_ADDRESS_LENGTH:
        raise Refusal(Reason.TOO_LARGE, f"address: longer than {MAX_ADDRESS_LENGTH} characters")
    address = address.strip()
    if channel in ACCOUNT_BOUND:
        via, address = routes.split(channel, address, via, trusted=trusted)
    if not address:
        raise Refusal(Reason.NO_ADDRESS, f"address: there is none for {channel}")
    if channel in BY_PHONE or (channel is Channel.CHAT and re.fullmatch(r"\+[\d ().-]+", address)):
        try:
            address = e164(address, tenant.region)
        except ValueError as error:
            raise Refusal(Reason.INVALID_RECIPIENT, f"address: {error}") from None
    return Addressee(address, order.person, trusted, via)


def readings_of(catalogue: Catalogue, address: str) -> set[str]:
    """The endpoints that somebody who searches for an address could mean, on any channel and in any region."""
    address = address.strip()
    readings = {address, routes_of(catalogue).split(Channel.PUSH, address, None, trusted=True)[1]}
    for region in {None, *(tenant.region for tenant in catalogue.tenants.values())}:
        with suppress(ValueError):
            readings.add(e164(address, region))
    return {address, *map(endpoint_of, readings)}  # a person's id stands as it is
