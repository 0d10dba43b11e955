"""Access that has been taken away is noted in the journal, so that a restore does not give it back."""

from datetime import datetime

from ..schema.journal import Credential, Revoked
from . import access, journal, on_call
from .database import Session
from .vault import Hasher


async def note(db: Session, tenant: str, credential: Credential, name: str, now: datetime) -> None:
    """In the transaction that revokes it. A grant's name is its caller."""
    name = _hidden(db.hasher, name) if credential is Credential.GRANT else name
    await journal.note(db, [(tenant, Revoked(credential, name))], now)


async def repeat(db: Session, tenant: str, revoked: Revoked, at: datetime) -> None:
    """Needs a transaction."""
    match revoked.credential:
        case Credential.TOKEN:
            await access.revoke_token(db, tenant, revoked.name, at)
        case Credential.CALENDAR:
            await on_call.remove_feed(db, tenant, revoked.name)
        case Credential.GRANT:
            for (caller,) in await db.run("callers_granted_before", tenant=tenant, before=at):
                if _hidden(db.hasher, caller) == revoked.name:
                    await access.end_grant(db, tenant, caller)


def _hidden(hasher: Hasher, caller: str) -> str:
    """A subject can be an address, and the journal names nobody."""
    return hasher.of("grantee", caller).hex()
