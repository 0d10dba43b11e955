"""Who has been told of each incident. The service reads that from the ledger."""

from collections.abc import Container, Iterable

from ..deliveries import Status
from ..incidents.records import Incident, Notice, NoticeFate
from ..reasons import Reason
from .parcels import Parcel

_Spot = tuple[str, str, str | None, NoticeFate]


class Notices:
    def __init__(self) -> None:
        self._final: dict[str, dict[tuple[_Spot, bool], Notice]] = {}

    def add(self, parcel: Parcel) -> None:
        """One that is final, and says that its incident is firing."""
        assert parcel.delivery.incident
        spot, notice = _notice(parcel, _fate(parcel))
        own, key = self._final.setdefault(parcel.delivery.incident.id, {}), (spot, notice.gathered is not None)
        if key not in own or own[key].serial < notice.serial:
            own[key] = notice

    def of(self, incident: Incident, unsent: Iterable[Parcel]) -> list[Notice]:
        """For each endpoint and fate the latest, but one that went by itself before one that went in a digest."""
        waiting = (
            _notice(p, NoticeFate.WAITING) for p in unsent if p.delivery.incident and p.delivery.incident.firing_serial
        )
        final = ((spot, notice) for (spot, _), notice in self._final.get(incident.id, {}).items())
        ranked = sorted((*final, *waiting), key=lambda each: (each[1].gathered is None, each[1].serial))
        return list({spot: notice for spot, notice in ranked if notice.serial >= incident.told_from}.values())

    def keep(self, incidents: Container[str]) -> None:
        self._final = {id: own for id, own in self._final.items() if id in incidents}


def _fate(parcel: Parcel) -> NoticeFate:
    if parcel.status in (Status.SENT, Status.DIGESTED):
        return NoticeFate.TOLD
    return NoticeFate.WAITING if parcel.reason == Reason.SHADOW else NoticeFate.LOST


def _notice(parcel: Parcel, fate: NoticeFate) -> tuple[_Spot, Notice]:
    d = parcel.delivery
    assert d.incident
    gathered = (
        (str(parcel.reason), d.handling) if parcel.status is Status.DIGESTED and fate is NoticeFate.TOLD else None
    )
    return (d.channel, d.endpoint, d.provider, fate), Notice(
        d.incident.serial, fate, d.channel, d.addressee, d.rule, gathered
    )
