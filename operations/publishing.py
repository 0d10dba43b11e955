"""Hands events to JetStream, with a verdict for each."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..bus.publisher import Prepared, Published, PublishError, prepare_fields
from ..domain import values
from ..domain.access import Right
from ..domain.kinds import family_of
from ..domain.reasons import CONFLICT, Reason, Refusal
from ..domain.traces import Trace
from ..runtime.tasks import in_turns
from ..schema.cloud_events import from_structured, is_structured, own_trace
from ..schema.events import read_object, substance, trimmed
from ..schema.reports import Verdict
from .calls import Call, operation

T = TypeVar("T")

UNNAMED = "the event must give it, as text"

_FIELD = re.compile(r"template \S+: (\S+) is missing|(template) |([\w.\[\]-]+): ")


@operation(Right.PUBLISH)
async def publish_events(
    call: Call,
    bodies: Sequence[bytes],
    *,
    kind: str | None = None,
    ids: Sequence[str] | None = None,
    trace: Trace | None = None,
    tenants: set[str] | None = None,
) -> list[Verdict]:
    """Publish events, and wait until JetStream has them.

    `kind` is for those that name none, and so are `ids`, which come from an idempotency key. With a database, what
    could not be worded or addressed is refused. Without one, `tenants` gets the names that are still to be checked.
    """
    items = await _each(
        range(len(bodies)), lambda n: prepare_event(call, bodies[n], kind, ids[n] if ids else None, trace)
    )
    if ids is not None:
        items = await _without_repeats(call, items)
    if call.services.store is not None:
        items = await _foreseen(call, items)
    elif tenants is not None:
        tenants.update(item.event.tenant for item in items if isinstance(item, Prepared))
    results = iter(await call.publisher.send([item for item in items if isinstance(item, Prepared)]))
    return [_verdict(next(results)) if isinstance(item, Prepared) else item for item in items]


def prepare_event(
    call: Call, body: bytes, default_kind: str | None = None, default_id: str | None = None, trace: Trace | None = None
) -> Prepared:
    """Reads a CloudEvent or an event that names its own kind, and holds it to the caller's limits. Raises Refusal."""
    fields, caller = read_object(body := trimmed(body)), call.caller
    if is_structured(fields):
        trace = own_trace(fields) or trace
        fields = read_object(body := trimmed(from_structured(body, fields)))
    tenant, kind = _name(fields, "tenant", call.tenant), _name(fields, "kind", default_kind)
    if caller.tenant not in (None, tenant):
        raise Refusal(Reason.FORBIDDEN, "tenant: it is not the token's")
    defaults = {"id": default_id, "scope": caller.scopes[0] if caller.scopes and len(caller.scopes) == 1 else None}
    if added := {name: value for name, value in defaults.items() if value and fields.get(name) in (None, "", [], {})}:
        body = body[:-1] + b"," * bool(fields) + values.encode(added)[1:]  # the rest stays as it was written
    prepared = prepare_fields(tenant, kind, body, fields | added)
    if not caller.covers_kind(kind):
        raise Refusal(Reason.FORBIDDEN, "kind: the token is limited to other kinds")
    if not caller.covers_scope(prepared.event.scope):
        raise Refusal(Reason.FORBIDDEN, "scope: it must be one of those that the token is limited to")
    if (earlier := prepared.event.replaces or prepared.event.cancels) and not caller.covers_kind(
        earlier.kind or family_of(kind)
    ):
        field = "replaces" if prepared.event.replaces else "cancels"
        raise Refusal(Reason.FORBIDDEN, f"{field}: it must name a `kind` that the token is limited to")
    return prepared.within(trace)


def field_of(refusal: Refusal) -> str:
    found = _FIELD.match(refusal.detail)
    return found[found.lastindex or 0] if found else ""


async def _each(items: Iterable[T], step: Callable[[T], Prepared | Verdict]) -> list[Prepared | Verdict]:
    done = list[Prepared | Verdict]()
    async for item in in_turns(items):
        try:
            done.append(step(item))
        except Refusal as refusal:
            done.append(refused(refusal))
    return done


async def _foreseen(call: Call, items: list[Prepared | Verdict]) -> list[Prepared | Verdict]:
    from ..domain.foresight import foresee  # slow to import, and `tocsin publish` does without

    catalogue, now = await call.catalogue(), call.now

    def checked(item: Prepared | Verdict) -> Prepared | Verdict:
        if isinstance(item, Prepared):
            foresee(catalogue, item.event, now)
        return item

    return await _each(items, checked)


async def _without_repeats(call: Call, items: list[Prepared | Verdict]) -> list[Prepared | Verdict]:
    """Tells of those that have been routed before. The router has the last word on any that are still on their way."""
    from ..store import routing

    events = [item.event for item in items if isinstance(item, Prepared)]
    async with call.store.session() as db:
        originals = await routing.originals(db, [event.identity for event in events])

    def judged(item: Prepared | Verdict) -> Prepared | Verdict:
        if isinstance(item, Verdict) or (original := originals.get(item.event.identity)) is None:
            return item
        if original.fingerprint == call.store.hasher.of_bytes(substance(item.event)):
            return Verdict("duplicate", item.event.id)
        return refused(CONFLICT)

    return [judged(item) async for item in in_turns(items)]


def _name(fields: dict[str, Any], name: str, default: str | None) -> str:
    if not isinstance(value := fields.get(name) or default, str | int):
        raise Refusal(Reason.INVALID_FIELD, f"{name}: {UNNAMED}")
    return str(value)


def refused(refusal: Refusal) -> Verdict:
    return Verdict("refused", reason=refusal.reason, field=field_of(refusal) or None, detail=refusal.detail)


def _verdict(result: Published | PublishError) -> Verdict:
    if isinstance(result, PublishError):
        return Verdict("unconfirmed", result.event_id, detail=str(result))
    return Verdict("duplicate" if result.duplicate else "accepted", result.id, result.sequence)
