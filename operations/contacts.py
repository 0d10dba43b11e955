"""People's addresses: which are verified and which suppressed, and the codes that verify them."""

import math
import secrets
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice

from msgspec import UNSET

from ..domain import verification
from ..domain.access import Right
from ..domain.addresses import BY_PHONE, Channel
from ..domain.catalogue import Catalogue, Tenant
from ..domain.contacts import STOP, Endpoint, endpoints_of, providers_for
from ..domain.outcomes import Result
from ..domain.routes import routes_of
from ..domain.sections import Section
from ..schema.contacts import CodeReport, ContactReport, Guess, WhichContact
from ..schema.errors import Conflict, Forbidden, Invalid, NotFound, TooFast
from ..schema.reports import Page
from ..schema.requests import Paging, Search
from ..store import contacts
from ..store.database import Session
from ..store.pages import cursor_at, place_of
from .calls import Call, operation
from .ledger import query_of
from .providers import send_directly

_LISTING = "contacts"


@operation(Right.VIEW, whole_tenant=True)
async def list_contacts(call: Call, person: str | None, paging: Paging, *, reveal: bool) -> Page[ContactReport]:
    """List the addresses of one person or of all, and whether each is verified or suppressed."""
    await query_of(call, Search(reveal=reveal), _LISTING)
    return await _page(call, person, paging, reveal=reveal)


@operation(Right.USE_INBOX, whole_tenant=True)
async def list_own_contacts(call: Call, *, person: str = "") -> Page[ContactReport]:
    """List the person's addresses, and whether each is verified or suppressed."""
    return await _page(call, call.caller.person or person, Paging(1), reveal=call.caller.person is not None)


@operation(Right.VERIFY_CONTACTS, whole_tenant=True)
async def send_code(call: Call, which: WhichContact) -> CodeReport:
    """Send a code to one of a person's addresses, even a suppressed one.

    It goes straight through a provider, so it is in no ledger and meets no rule.
    """
    catalogue, config = await call.catalogue(), call.config
    own, id = await _contact(call, which)
    endpoint, routes = own[id], routes_of(catalogue)
    tenant, person, channel, addressee, spelling = endpoint
    if refusal := routes.refusal(channel, addressee, routes.route(tenant, None, channel, addressee)):
        raise Conflict(refusal.detail)
    if not (providers := [name for name in providers_for(catalogue, endpoint) if name in config.usable_providers]):
        raise Conflict(f"the configuration file lacks the providers that the service has for {channel}")
    async with call.store.transaction() as db, contacts.changing(db, tenant, person) as record:
        if (block := (await contacts.blocks(db, [endpoint])).get(endpoint)) and block.reason == STOP:
            raise Conflict("the phone has answered STOP, and must text START first")
        now = call.now
        _refuse_for(record.wait(id, now), "this person")
        if channel in BY_PHONE:
            async with contacts.changing_phone_codes(db, tenant) as phones:
                _refuse_for(phones.wait(spelling, now), "this number, or to the tenant's phones,")
                phones.note(spelling, now)
        record.keep_only(own)
        code = record.issue(id, "".join(secrets.choice("0123456789") for _ in range(verification.DIGITS)), now)
        await call.audit(db, "contact.send_code", tenant=tenant, id=id, channel=channel)

    content = verification.wording(code, channel)
    for name in providers:
        outcome = await send_directly(config, name, tenant, "tocsin.code", addressee, content, now, code.expires_at)
        if outcome.result in (Result.ACCEPTED, Result.UNKNOWN_AFTER_WRITE):
            return CodeReport(id, name, outcome.result, code.expires_at)
    raise Conflict(f"the code could not be sent through {name}: {outcome.result}, {outcome.detail}")


@operation(Right.VERIFY_CONTACTS, whole_tenant=True)
async def confirm_code(call: Call, guess: Guess) -> ContactReport:
    """Verify an address by the code that it was sent. That lifts its suppression."""
    own, id = await _contact(call, guess)
    endpoint, tenant = own[id], own[id].tenant
    async with call.store.transaction() as db:
        async with contacts.changing(db, tenant, endpoint.person) as record:
            problem = record.confirm(id, guess.code, call.now)
        if problem is None:
            lifted = await contacts.lift(db, endpoint, call.now)
            await call.audit(db, "contact.verify", tenant=tenant, id=id, channel=endpoint.channel, lifted=lifted)
            return (await _reports(db, tenant, [endpoint], reveal=False))[0]
    raise Invalid(("code", problem))  # only now that the guess is committed


def _refuse_for(wait: timedelta, whom: str) -> None:
    if wait:
        raise TooFast(f"another code can be sent to {whom} in {math.ceil(wait.total_seconds())} s")


async def _contact(call: Call, which: WhichContact) -> tuple[dict[str, Endpoint], str]:
    """All of the person's by id, and the one that is meant."""
    if (person := which.person or call.caller.person) is None:
        raise Invalid(("person", "say whose address it is"))
    if call.caller.person not in (None, person):
        raise Forbidden("the token is another person's")
    if which.channel in (Channel.PAGER, Channel.INBOX, Channel.WEBHOOK):
        raise Invalid(("channel", "a code can go by email, sms, voice, push or chat"))
    endpoints = _endpoints(await call.catalogue(), await call.one_tenant(), person)
    own = {contacts.id_of(call.store.hasher, endpoint): endpoint for endpoint in endpoints}
    meant = [id for id, endpoint in own.items() if endpoint.channel is which.channel and which.id in (None, id)]
    if not meant:
        raise NotFound(f"the person has no such address for {which.channel}")
    if len(meant) > 1:
        raise Invalid(("id", "the person has several devices; say which, by its id in the list of contacts"))
    return own, meant[0]


def _endpoints(catalogue: Catalogue, tenant: str, person: str) -> list[Endpoint]:
    if person not in catalogue.tenants.get(tenant, Tenant()).people:
        raise NotFound("the tenant has nobody of that name")
    return list(endpoints_of(catalogue, tenant, person))


async def _reports(db: Session, tenant: str, endpoints: Sequence[Endpoint], *, reveal: bool) -> list[ContactReport]:
    blocks = await contacts.blocks(db, endpoints)
    records = await contacts.verifications(db, tenant, {endpoint.person for endpoint in endpoints})
    verified = {id: at for record in records.values() for id, at in record.verified.items()}
    reports = []
    for endpoint in endpoints:
        id, (reason, since) = contacts.id_of(db.hasher, endpoint), blocks.get(endpoint, (None, None))
        address = endpoint.addressee.address if reveal else UNSET
        whose = tenant, endpoint.person, endpoint.channel
        reports.append(ContactReport(id, *whose, verified.get(id), since, reason, address))
    return reports


async def _page(call: Call, person: str | None, paging: Paging, *, reveal: bool) -> Page[ContactReport]:
    """A page has all the addresses of `limit` people."""
    name, (*_, stock, catalogue), keyring = await call.one_tenant(), await call.revision(), call.store.keyring
    if person is None:
        [after] = place_of(keyring, _LISTING, paging.cursor) if paging.cursor else [""]
        rest = stock.shelf(name, Section.PEOPLE).names_after(after) if name in stock.tenants else ()
        people = list(islice(rest, paging.limit + 1))
    else:
        people = [person]
    endpoints = [endpoint for id in people[: paging.limit] for endpoint in _endpoints(catalogue, name, id)]
    async with call.store.session() as db:
        reports = await _reports(db, name, endpoints, reveal=reveal)
    return Page(reports, cursor_at(keyring, _LISTING, [people[-2]]) if len(people) > paging.limit else None)
