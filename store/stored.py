"""Reads deliveries back as they were decided, so that they can be decided again."""

from collections.abc import Collection, Iterable
from datetime import datetime

from ..domain.addresses import Channel, endpoint_on
from ..domain.deliveries import Delivery, Lane, Status
from ..domain.events import Event
from ..domain.messages import Message
from ..domain.noise.handling import CLEARED
from . import sealed
from .database import Row, Session
from .queries import columns
from .routing import Identity
from .sending import Ref
from .vault import Unopenable


async def deliveries(db: Session, refs: Collection[Ref], status: Status) -> tuple[dict[Ref, Delivery], list[Ref]]:
    """Those of that status, unlocked; and apart, any whose key is not in TOCSIN_KEYS."""
    rows = await db.run("stored_deliveries", refs=list(refs), status=status) if refs else []
    asked = list({(row["tenant"], row["received_at"], row["message_id"]) for row in rows})
    contents = dict(map(tuple, await db.run("messages_of", refs=asked))) if rows else {}
    messages: dict[bytes, Message] = {}
    found, unopenable = {}, []
    for row in rows:
        ref, message_id = Ref(row["tenant"], row["received_at"], row["id"]), row["message_id"]
        try:
            if message_id not in messages:
                messages[message_id] = sealed.MESSAGE.open(db.keyring, contents[message_id], ref.tenant, message_id)
            found[ref] = _delivery(db, ref, row, messages[message_id])
        except Unopenable:
            unopenable.append(ref)
    return found, unopenable


async def in_full(db: Session, events: Iterable[tuple[datetime, Event]]) -> tuple[dict[Identity, Event], set[Identity]]:
    """A message has its event without the data. Each comes with when it was received. Any unopenable are apart."""
    asked = list({(received_at, event.position.sequence) for received_at, event in events})
    rows = await db.run("stored_events", **columns("received_at sequence", asked)) if asked else []
    found, unopenable = {}, set()
    for tenant, kind, id, content in rows:
        try:
            found[tenant, kind, id] = sealed.open_event(db.keyring, content, tenant, kind, id).event
        except Unopenable:
            unopenable.add((tenant, kind, id))
    return found, unopenable


def _delivery(db: Session, ref: Ref, row: Row, message: Message) -> Delivery:
    channel, addressee = Channel(row["channel"]), sealed.ADDRESSEE.open(db.keyring, row["sealed"], ref.tenant, ref.id)
    return Delivery(
        channel=channel,
        addressee=addressee,
        endpoint=endpoint_on(channel, addressee.address),
        action=row["action"],
        rule=row["rule"],
        template=row["template"],
        lane=Lane(row["lane"]),
        due_at=row["due_at"],
        expires_at=row["expires_at"],
        status=Status(row["status"]),
        reason=row["reason"],
        detail=row["detail"],
        provider=row["provider"],
        message=message,
        instead_of=row["instead_of"] and Channel(row["instead_of"]),
        handling=sealed.HANDLING.open(db.keyring, row["handling"], ref.tenant, ref.id) if row["handling"] else CLEARED,
        held_for=row["held_for"],
        link=row["link"],
        incident=message.event.incident,
    )
