"""Final outcomes of deliveries, on their way to other services."""

import msgspec

from ..schema.feeds import OUTCOME_SUBJECTS, Outcomes
from .database import Session
from .outbox import Owed

_IN_A_MESSAGE = 250  # with the longest ids and names that there can be, they fit NATS's usual limit of 1 MiB


async def take(db: Session, limit: int) -> list[Owed]:
    """They are gone once the transaction commits."""
    owed = []
    for number, tenant, status, at, text in await db.run("take_outcomes", limit=limit):
        subject, lines = f"{OUTCOME_SUBJECTS}.{tenant}.{status}", text.split("\n")
        for start in range(0, len(lines), _IN_A_MESSAGE):
            deliveries = msgspec.Raw(f"[{','.join(lines[start : start + _IN_A_MESSAGE])}]")
            body = msgspec.json.encode(Outcomes(tenant, status, at, deliveries))
            # The time is in its id, since a restored database gives out the same numbers again.
            owed.append(Owed(tenant, subject, f"outcomes-{at:%Y%m%dT%H%M%S%f}-{number}-{start}", body))
    return owed
