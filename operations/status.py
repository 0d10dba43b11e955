"""How the work is going."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..bus.health import bus_health
from ..domain.access import SYSTEM_TENANT, Right
from ..domain.diagnosis import RECOVERING, vacant_roles
from ..schema.errors import Unavailable
from ..schema.roles import WorkerRole
from ..schema.status import CircuitCount, StatusReport, SystemStatus
from ..store import circuits, health, reconciliations, restores
from .calls import Call, operation

T = TypeVar("T")

_PATIENCE_SECONDS = 8


@operation(Right.VIEW, whole_tenant=True)
async def show_status(call: Call, *, with_failures: bool = True) -> StatusReport:
    """Show a tenant's queues and their oldest waits, its recent failures, dead letters, incidents and tasks."""
    tenant = await call.one_tenant()
    async with call.store.transaction() as db:
        return await health.status(db, tenant, (), call.now, with_failures=with_failures)


@operation(Right.VIEW, system=True)
async def show_system_status(call: Call) -> SystemStatus:
    """Show the workers, streams, queues and failures of the whole deployment, as far as its servers answer."""
    report = SystemStatus(call.now)

    async def from_database() -> None:
        store = call.store  # first, for the reason why there is none
        tenants = {SYSTEM_TENANT, *await call.tenant_names()}
        async with store.transaction() as db:
            report.workers = await health.workers(db)
            report.problems += (f"nothing runs as {role}" for role in vacant_roles(report.workers, tuple(WorkerRole)))
            if (await restores.pulse(db)).recovery:
                report.problems.append(RECOVERING)
            report.circuits = [CircuitCount(*row) for row in sorted(await circuits.count(db))]
            report.ledger = await health.status(db, None, tenants, call.now)
            report.reconciliation = await reconciliations.status(db)

    async def from_nats() -> None:
        report.streams = (await bus_health(call.streams.connection, call.services.clock)).streams
        report.unrouted_events = await call.streams.unrouted()

    answers = await asyncio.gather(ask("PostgreSQL", from_database), ask("NATS", from_nats))
    report.problems += (str(answer) for answer in answers if answer)
    return report


async def ask(server: str, question: Callable[[], Awaitable[T]]) -> T | Unavailable:
    """One server's silence must not keep back what the other can tell."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await question()
    except Unavailable as trouble:
        return trouble
    except TimeoutError:
        return Unavailable(f"{server} is not answering")
