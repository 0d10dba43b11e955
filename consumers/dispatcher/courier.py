"""Makes the attempts of one lane: decrypts and formats what was claimed, and calls the provider."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import structs

from ...channels.provider import Failure, Formatted, Provider, Request
from ...domain.addresses import Channel
from ...domain.claims import Claim
from ...domain.deliveries import Lane
from ...domain.events import Mention
from ...domain.inbox import Note
from ...domain.offers import with_offer
from ...domain.outcomes import Blame, Outcome, Result
from ...domain.own_links import PRIVATE, has_placeholder, pass_for, with_link
from ...domain.preferences import Keyword
from ...domain.reasons import Reason
from ...domain.relative_times import as_of
from ...runtime.logs import describe, log
from ...runtime.tasks import TURN_SECONDS
from ...runtime.traces import SPANS, Span
from ...store import preferences
from ...store.passes import Links, Offers
from ...store.sending import Claimed
from ...store.vault import Unopenable
from ..context import Context
from .backlog import Ticket
from .recorder import Finished

Ready = tuple[Request, Formatted[Any]]

_STARTED_AT_ONCE = 64
_STORED = Outcome(Result.ACCEPTED, "in the inbox")


class Courier:
    def __init__(
        self, context: Context, name: str, provider: Provider[Any, Any], lane: Lane, done: asyncio.Event
    ) -> None:
        self._context, self._provider, self._lane, self._done = context, provider, lane, done
        self.sending: dict[bytes, asyncio.Task[None]] = {}  # by delivery id, until the lane has seen to it
        self.finished: list[Finished] = []
        self.unsent: list[Ticket] = []  # claimed, but the lease lapsed first
        self._name = name
        self._channel: Channel = provider.settings.channels[0]
        url = context.config.public_url if PRIVATE.issuperset(provider.settings.channels) else None
        self._links = Links(context.store.hasher, url) if url else None
        self._offers = Offers(context.store.keyring, url) if (url := context.config.public_url) else None

    def start(self, claimed: Sequence[tuple[Ticket, Claimed]], claim: Claim, term: int) -> int:
        """The first few, for one turn of the event loop, which the other lanes are waiting for. Returns how many."""
        # All are formatted before any is sent: one step for many takes half the time of many steps for each.
        now, prepared, until = self._context.clock.now(), [], time.monotonic() + TURN_SECONDS
        for ticket, delivery in claimed[:_STARTED_AT_ONCE]:
            prepared.append(self._prepare(ticket, delivery, now))
            if time.monotonic() > until:
                break
        for (ticket, delivery), ready in zip(claimed, prepared, strict=False):
            self.sending[delivery.id] = asyncio.create_task(self._send(ticket, delivery, ready, claim, term))
        return len(prepared)

    def cancel(self) -> None:
        for send in self.sending.values():
            send.cancel()

    def _prepare(self, ticket: Ticket, delivery: Claimed, now: datetime) -> Ready | Outcome:
        store, ref = self._context.store, ticket.ref
        try:
            addressee, message = delivery.open(store.keyring, ref.tenant)
            # The list may be newer than the delivery.
            if refusal := self._context.config.residency.refusal(self._provider.settings.channels, addressee.address):
                return Outcome(Result.PERMANENT, refusal.detail, refusal.reason)
            if message.content.marked is not None:
                message = structs.replace(message, content=as_of(message.content, now))
            key = message.event.line
            key = key and store.hasher.of("provider's key", ref.tenant, key, delivery.endpoint.hex()).hex()
            request = Request(ref.id.hex(), addressee, message, self._lane, now, ref.received_at, key, delivery.thread)
            request = self._with_links(request, delivery.endpoint)
            if (trace := message.event.trace) is not None:
                request = structs.replace(request, trace=SPANS.begin(trace) or trace)
            if message.event.incident is not None:
                request = self._with_offer(request, message.event.incident, delivery)
            return request, self._provider.format(request)
        except Failure as failure:
            return failure.outcome
        except Unopenable as error:
            return Outcome(Result.AUTH_CONFIG_ERROR, str(error), Reason.KEY_MISSING, blame=Blame.EITHER)
        except Exception as error:
            return _fault(Result.PERMANENT, ticket, error)

    def _with_links(self, request: Request, endpoint: bytes) -> Request:
        addressee, message, url = request.addressee, request.message, None
        in_header = self._links and self._channel is Channel.EMAIL and addressee.topic is not None
        in_content = has_placeholder(message.content)
        if not (in_header or in_content):
            return request
        if self._links:
            url = self._links.to(pass_for(message.event.tenant, self._channel, addressee, endpoint))
        if in_content:
            message = structs.replace(message, content=with_link(message.content, url or ""))
        return structs.replace(request, message=message, unsubscribe_url=url if in_header else None)

    def _with_offer(self, request: Request, mention: Mention, delivery: Claimed) -> Request:
        offer = self._offers.of(mention, delivery.id) if self._offers and mention.firing_serial is not None else None
        content = with_offer(request.message.content, Channel(delivery.channel), offer)
        return structs.replace(request, message=structs.replace(request.message, content=content), offer=offer)

    async def _note_stop(self, tenant: str, number: str, at: datetime) -> None:
        """The provider has refused a text for a STOP that we may never have been told of."""
        context = self._context
        with suppress(Unopenable):  # the provider goes on refusing, so there will be another chance
            async with context.store.transaction() as db:
                await preferences.hear(db, [tenant], number, Keyword(self._name, True, at), context.clock.now())

    async def _send(self, ticket: Ticket, delivery: Claimed, ready: Ready | Outcome, claim: Claim, term: int) -> None:
        clock = self._context.clock
        if self._context.lease.covers(term, clock.now()):
            note = None
            try:
                if isinstance(ready, Outcome):
                    outcome = ready
                elif type(ready[1].payload) is Note:  # recording the outcome is what delivers it
                    outcome, note = ready[1].with_cuts(_STORED), ready[1].payload
                else:
                    outcome = await self._provider.attempt(*ready)
            except Exception as error:  # there is no telling how far it got
                outcome = _fault(Result.UNKNOWN_AFTER_WRITE, ticket, error)
            if outcome.reason is Reason.OPTED_OUT and not isinstance(ready, Outcome):
                step = partial(self._note_stop, ticket.ref.tenant, ready[0].addressee.address, claim.at)
                await self._context.troubles.persist("note a STOP", step)
            self.finished.append(
                Finished(ticket, claim, outcome, clock.now(), delivery.endpoint, note, delivery.queued_at)
            )
            if SPANS.are_exported and not isinstance(ready, Outcome):
                self._add_span(ready[0], delivery.channel, self.finished[-1])
        else:
            self.unsent.append(ticket)
        self._done.set()

    def _add_span(self, request: Request, channel: str, attempt: Finished) -> None:
        event, outcome = request.message.event, attempt.outcome
        if request.trace is None or request.trace is event.trace:
            return
        attributes: dict[str, str | int | None] = {
            "tocsin.tenant": event.tenant,
            "tocsin.delivery.id": request.id,
            "tocsin.channel": channel,
            "tocsin.provider": self._name,
            "tocsin.lane": self._lane,
            "tocsin.result": outcome.result,
            "tocsin.reason": outcome.reason,
        }
        error = None if outcome.result is Result.ACCEPTED else outcome.detail
        times = attempt.claim.at, attempt.at
        SPANS.add(Span(f"send {channel}", "CLIENT", request.trace, event.trace, *times, attributes, error))


def _fault(result: Result, ticket: Ticket, error: Exception) -> Outcome:
    log.error("a provider failed", delivery=ticket.ref.id.hex(), exc_info=error)
    return Outcome(result, f"a fault in Tocsin: {describe(error)}", Reason.INTERNAL_ERROR, blame=Blame.EITHER)
