"""Opting out outlives an erasure, under each address's keyed hash, so that they are not written to again."""

from collections.abc import Iterable
from datetime import datetime

from ...domain.preferences import NO_CHOICES, Choice
from ...schema.erasures import Marks
from .. import journal, preferences
from ..database import Session
from ..preferences import Key


async def leave_with_addresses(db: Session, marks: Marks, declared: Iterable[Choice], now: datetime) -> None:
    """Forgets a person's own records. `declared` are the choices of their entry in the catalogue."""
    assert marks.person
    own, *addresses = keys = [Key(marks.tenant, subject) for subject in (marks.person, *marks.addresses)]
    for key in sorted(keys):
        await preferences.lock(db, key.subject)
    found = await preferences.find(db, keys)
    made = (each.choice for each in found.get(own, NO_CHOICES).made)
    latest = {choice.about: choice for choice in (*declared, *made)}
    if opt_outs := [choice for choice in latest.values() if not choice.enabled]:
        await preferences.save(db, {key: found.get(key, NO_CHOICES).choosing(opt_outs, now) for key in addresses}, now)
    else:  # or the same erasure, done again on a backup, would leave them the opt-outs of that time
        await preferences.note_in_journal(db, {key: found.get(key, NO_CHOICES) for key in addresses}, now)
    await journal.erase(db, marks.tenant, marks.person)
    await db.run("erase_records_of_person", tenant=marks.tenant, person=marks.person)
