"""Makes one message of a digest's items. In the ledger, it is the delivery of an event of its own."""

import html
from datetime import datetime

import msgspec
from msgspec import structs

from . import order, values
from .addresses import Channel
from .addressing import checksum
from .catalogue import EPHEMERAL_DIGEST, Catalogue, Tenant
from .causes import Closing, Decision, DigestItem
from .deliveries import Delivery, Lane, Status, Transition
from .events import SEVERITY_RANK, Event, Phase, Phrasing, Position
from .messages import ACK_URL, Content, Message
from .noise.handling import CLEARED
from .noise.hearing import Heard
from .noise.screen import Screen
from .own_links import with_link
from .planning import choose_provider
from .readdressing import readdress
from .readers import reader_of
from .reasons import Reason
from .relative_times import as_of, showing_marks, times_in, with_marks
from .retry import EXPIRED
from .state import State
from .templating import Text, as_value, plain
from .wording import Writer

DIGEST_KIND = "tocsin.digest"
SUMMARY_ITEMS = 20


def close(catalogue: Catalogue, state: State, closing: Closing, now: datetime) -> Decision:
    tenant, decision = catalogue.tenants.get(closing.items[0].event.tenant, Tenant()), Decision()
    for item in closing.items:
        opted_out = Screen(catalogue, tenant, state, item.event, now).opt_out(item.delivery)
        if ending := _stale(state, closing, item, now) or opted_out:
            dropped = structs.replace(item.delivery, status=Status.QUEUED, held_for=item.delivery.reason)
            dropped.end(ending)
            decision.revised[item.id] = dropped
    items = [item for item in closing.items if item.id not in decision.revised]
    if not items:
        return decision

    count = closing.count - len(decision.revised)
    contents = [_content(item, as_of(_message(item).content, now)) for item in items]
    event = decision.event = _event(closing.id, items, contents, count, now)
    delivery = _delivery(catalogue, event, items, now)
    message = delivery.message = _worded(catalogue, tenant, event, items, contents, count, decision.notes)
    if times := times_in(_message(item).content for item in items):  # the digest may have to wait too
        marked = [_content(item, showing_marks(_message(item).content)) for item in items]
        twin = _worded(catalogue, tenant, _event(closing.id, items, marked, count, now), items, marked, count, [])
        times += times_in([twin.content])
        content = with_marks(as_of(message.content, now), showing_marks(twin.content), times, now)
        delivery.message = structs.replace(message, content=content)
    if any(tenant.is_ephemeral(item.event.kind) for item in items):  # only the ledger sees this kind
        decision.event = structs.replace(event, kind=EPHEMERAL_DIGEST)
    decision.notes += (f"it carries the event {item.event.id} ({item.event.kind})" for item in items)
    if count > len(items):
        decision.notes.append(f"and {count - len(items)} earlier ones")

    copies, listing = readdress(catalogue, tenant, event, delivery), delivery.addressee.listing
    if refusal := choose_provider(catalogue, event, delivery):
        delivery.end(Transition(Status.FAILED, refusal.reason, refusal.detail))
    # Each of a person's devices has a digest, and a new device needs only one of them.
    decision.deliveries = [delivery, *(copies if listing[:1] == (checksum(delivery.endpoint),) else ())]
    return decision


def _stale(state: State, closing: Closing, item: DigestItem, now: datetime) -> Transition | None:
    if (expires_at := _message(item).expires_at) and expires_at <= now:
        return EXPIRED
    is_history = item.delivery.reason == Reason.STORM and closing.count > 1  # a summary tells what has happened
    if item.event.key is None or item.delivery.incident or is_history:
        return None
    record, endpoint = state.key_of(item.event), (item.delivery.channel, item.delivery.endpoint)
    is_resolved = (resolve := record.history.get(Phase.RESOLVED)) and resolve.position > item.event.position
    if is_resolved and item.delivery.channel is Channel.PAGER and item.event.status is Phase.FIRING:
        return order.ending_by(Phase.RESOLVED)  # nothing would close its incident
    # A later firing that is only held may never go, and then this resolve is the only one.
    is_owed = item.event.status is Phase.RESOLVED and record.hearing.heard.get(endpoint) is not Heard.TOLD
    return None if is_owed else order.outrun(record.history, item.event, item.delivery)


def _event(id: str, items: list[DigestItem], contents: list[Content], count: int, now: datetime) -> Event:
    events, last = [item.event for item in items], items[-1].delivery
    data = {"count": count, "key": last.handling.digest_key, "storm": last.reason == Reason.STORM}
    return Event(
        tenant=events[0].tenant,
        kind=DIGEST_KIND,
        id=id,
        time=now,
        position=Position(now, int(id[:15], 16)),  # it is in no stream, and needs a number of its own
        severity=max((event.severity for event in events), key=SEVERITY_RANK.__getitem__),
        scope=events[0].scope if len({event.scope for event in events}) == 1 else None,
        data=values.encode(data | {"events": list(map(_described, items, contents))}),
        trace=next((event.trace for event in reversed(events) if event.trace), None),
    )


def _described(item: DigestItem, content: Content) -> dict[str, object]:
    event = item.event
    fields = ("id", "kind", "time", "severity", "status", "key", "scope", "resource", "labels")
    worded = {"subject": plain(content.subject), "body": plain(content.body), "link": _message(item).link}
    return {name: getattr(event, name) for name in fields} | worded | {"data": msgspec.Raw(event.data)}


def _delivery(catalogue: Catalogue, event: Event, items: list[DigestItem], now: datetime) -> Delivery:
    last = items[-1].delivery
    is_optional = not event.is_page and all(item.delivery.addressee.topic for item in items)
    return Delivery(
        channel=last.channel,
        addressee=last.addressee if is_optional else structs.replace(last.addressee, topic=None),
        endpoint=last.endpoint,
        action=None,
        rule=last.rule,
        template=last.handling.digest.template if last.handling.digest else None,
        lane=Lane.PAGE if event.is_page else Lane.NORMAL,
        due_at=now,
        expires_at=None if event.is_page else now + catalogue.expire_after,
        handling=CLEARED,
    )


def _worded(
    catalogue: Catalogue,
    tenant: Tenant,
    event: Event,
    items: list[DigestItem],
    contents: list[Content],
    count: int,
    notes: list[str],
) -> Message:
    """A faulty template does not lose the items."""
    last, sensitive = items[-1].delivery, any(_message(item).sensitive for item in items)
    if last.handling.digest and (template := last.handling.digest.template):
        reader = reader_of(tenant, last.addressee, last.handling)
        message, fault = Writer(catalogue, tenant, event).message(last.channel, Phrasing(template), reader, None)
        if message and not fault:
            return structs.replace(message, sensitive=sensitive)
        notes.append(f"it used the built-in wording: {fault.detail if fault else ''}")
    # A program expects one shape. And a link answers only the incident of the very delivery that it was made for.
    if count == 1 and last.channel is not Channel.WEBHOOK and not (last.incident and last.incident.firing_serial):
        return _message(items[0])
    content = _summary(contents, count) if last.reason == Reason.STORM else _in_full(contents)
    return Message.about(event, content, last.channel, sensitive, None)


def _in_full(contents: list[Content]) -> Content:
    texts, page = [content.text for content in contents], None
    if any(content.html and not any(content.body) for content in contents):
        parts = (content.html or f"<pre>{html.escape(plain(content.text))}</pre>" for content in contents)
        page = "<hr>".join(parts)
    return Content(as_value(_counted(len(contents))), _joined(texts, "\n\n"), page)


def _summary(contents: list[Content], count: int) -> Content:
    lines = [content.subject if any(content.subject) else content.body for content in reversed(contents)]
    more = [as_value(f"and {count - len(lines)} more")] if count > len(lines) else []
    return Content(as_value(f"Storm: {_counted(count)}"), _joined([as_value("The latest first:"), *lines, *more], "\n"))


def _counted(count: int) -> str:
    return f"{count} notification{'s' * (count != 1)}"


def _joined(texts: list[Text], separator: str) -> Text:
    """Values stay at odd positions."""
    joined: list[str] = []
    for text in texts:
        joined += (separator, "") if joined else ()
        joined += (*text, *("",) * (len(text) % 2))
    return tuple(joined)


def _content(item: DigestItem, content: Content) -> Content:
    return with_link(content, "", ACK_URL) if item.delivery.incident else content


def _message(item: DigestItem) -> Message:
    assert item.delivery.message
    return item.delivery.message
