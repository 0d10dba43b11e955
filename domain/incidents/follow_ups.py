"""Tells those who heard of an incident what has become of it."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from ..addresses import Channel, endpoint_on
from ..catalogue import Catalogue
from ..deliveries import Delivery, Lane, Status, Transition
from ..events import Actor, Event, Phase, Phrasing, code_of
from ..noise import gathering
from ..noise.handling import CLEARED
from ..noise.tallies import TallyName
from ..once_each import once_each
from ..planning import Origin, choose_provider
from ..readdressing import readdress
from ..reasons import Reason
from .desk import Desk
from .records import Happening, Incident, Notice, NoticeFate


def follow_up(desk: Desk, status: Phase, by: Actor, note: str | None = None, template: str | None = None) -> None:
    """Everyone who was told hears of a resolve. Only pagers hear of an ack, since they would go on paging."""
    told = [
        n
        for n in desk.notices
        if n.fate is NoticeFate.TOLD and (status is Phase.RESOLVED or n.channel is Channel.PAGER)
    ]
    if not told:
        return
    incident, event = desk.incident, _event(desk, status, by, note)
    title = event.kind if desk.tenant.is_sensitive(incident.lead.kind) else incident.title
    who = "" if by.via == "event" else f" by {by}"
    plain = Phrasing(None, f"[{status.upper()}] {title}", f"Incident {code_of(incident.id)} was {status}{who}.")
    planner, deliveries = desk.planner(event), list[Delivery]()
    for notice in _without_needless_calls(told):
        code = template or incident.rules.get(notice.rule or "")
        origin = Origin(notice.rule, None, False, CLEARED)
        delivery = planner.again(notice.channel, notice.addressee, Phrasing(code) if code else plain, origin)
        deliveries += (delivery, *readdress(desk.catalogue, desk.tenant, event, delivery))
        _gather(desk, notice, delivery)
    desk.send(once_each(deliveries, []), Happening.NOTIFIED)


def digest_lines(catalogue: Catalogue, incident: Incident, notices: Iterable[Notice]) -> Iterator[TallyName]:
    """Of the digests and storms' summaries that told of it. Its resolve joins those that are loaded."""
    for notice in notices:
        if notice.gathered:
            channel, addressee, lead = notice.channel, notice.addressee, incident.lead
            endpoint, (reason, handling) = endpoint_on(channel, addressee.address), notice.gathered
            again = Delivery(channel, addressee, endpoint, None, None, None, Lane.NORMAL, lead.time, None)
            again.handling = handling
            choose_provider(catalogue, lead, again)
            if reason == Reason.STORM:
                yield gathering.summary_line(lead, again, handling.watches[0])
            else:
                yield gathering.digest_line(lead, again)


def _gather(desk: Desk, notice: Notice, delivery: Delivery) -> None:
    """A thousand firings in one summary are not followed by a thousand resolves. A pager needs each by itself."""
    if not notice.gathered or delivery.status is not Status.QUEUED or notice.channel is Channel.PAGER:
        return
    if all(line in desk.state.tallies.known for line in digest_lines(desk.catalogue, desk.incident, [notice])):
        reason, handling = notice.gathered
        delivery.handling = structs.replace(handling, data_size=len(desk.host.data))
        delivery.hold_back(Transition(Status.DIGESTED, reason), desk.catalogue.expire_after)


def _event(desk: Desk, status: Phase, by: Actor, note: str | None) -> Event:
    host, lead = desk.host, desk.incident.lead
    return structs.replace(
        host,
        kind=lead.kind if desk.tenant.is_sensitive(lead.kind) else host.kind,
        scope=lead.scope,  # which chooses the provider
        time=host.time if host.status is status else desk.now,
        status=status,
        incident=desk.mention(by=str(by), note=note),
        send_at=None,
        expires_at=None,
        attachments=(),
    )


def _without_needless_calls(told: list[Notice]) -> Iterable[Notice]:
    """Nobody is rung with good news that they can read."""
    readers = {notice.addressee.owner for notice in told if notice.channel is not Channel.VOICE} - {None}
    return (n for n in told if n.channel is not Channel.VOICE or n.addressee.owner not in readers)
