"""Examines the deployment, and changes nothing."""

import asyncio
from collections.abc import Iterator
from functools import partial

from ..bus.health import bus_health, bus_sync
from ..bus.streams import OWN_STREAMS
from ..domain import diagnosis
from ..domain.access import Right
from ..domain.deployment import Readiness
from ..domain.diagnosis import Finding, Level
from ..domain.health import BusHealth, DatabaseHealth, WorkerHealth
from ..domain.keys import Use
from ..runtime.egress import EgressPolicy
from ..runtime.version import VERSION
from ..schema.config import Config
from ..schema.errors import Unavailable
from ..schema.roles import WorkerRole
from ..schema.status import Diagnosis
from ..store import circuits, health, keys
from ..store.circuits import Fault
from .calls import Call, operation
from .providers import check_account
from .status import ask

_FOR_DATABASE = "Check that PostgreSQL is up, and TOCSIN_DATABASE_URL and TOCSIN_KEYS. Events wait in NATS meanwhile."
_FOR_NATS = "Check that NATS is up with JetStream, and TOCSIN_NATS_URL. Producers cannot publish meanwhile."


@operation(Right.TRY_OUT, system=True)
async def examine(call: Call, nats_monitor: str | None = None) -> Diagnosis:
    """Check versions, durability, replicas, keys, clocks, partitions and providers, with advice for each finding."""
    config = call.services.config or Config()
    stored, bus = await asyncio.gather(
        ask("PostgreSQL", partial(_from_database, call)),
        ask("NATS", lambda: bus_health(call.streams.connection, call.services.clock)),
    )
    database, workers, faults, uses = (None, [], [], {}) if isinstance(stored, Unavailable) else stored
    findings: list[Finding] = []
    if database is None:
        findings.append(Finding("postgres", Level.FAULT, str(stored), _FOR_DATABASE))
    else:
        findings += diagnosis.of_workers(workers, tuple(WorkerRole), VERSION)
        findings += (
            diagnosis.of_keys(call.store.keyring.ids, workers, uses, call.now),
            *diagnosis.of_database(database),
        )
    if isinstance(bus, Unavailable):
        findings.append(Finding("nats", Level.FAULT, str(bus), _FOR_NATS))
    else:
        findings += (*diagnosis.of_bus(bus, OWN_STREAMS), await _of_bus_sync(config, bus, nats_monitor))
    reached = bus if isinstance(bus, BusHealth) else None
    findings.append(diagnosis.of_clocks(database, reached, workers, config.retry.ack_wait))
    findings += _of_plugins(config)
    findings += await _of_providers(call, faults)
    return Diagnosis(all(finding.level is not Level.FAULT for finding in findings), findings)


async def _from_database(call: Call) -> tuple[DatabaseHealth, list[WorkerHealth], list[Fault], dict[str, Use]]:
    async with call.store.session() as db:
        database = await health.database(db, call.services.clock)
        return database, await health.workers(db), await circuits.faults(db), await keys.uses(db)


async def _of_bus_sync(config: Config, bus: BusHealth, monitor: str | None) -> Finding:
    try:
        sync = await bus_sync(monitor, EgressPolicy(config.egress)) if monitor else None
    except Unavailable as trouble:
        advice = "Give the URL of its `http` setting, as in http://127.0.0.1:8222."
        return Finding("nats.sync_interval", Level.UNKNOWN, str(trouble), advice)
    return diagnosis.of_bus_sync(sync, min((stream.replicas for stream in bus.streams), default=1))


def _of_plugins(config: Config) -> Iterator[Finding]:
    for plugin in config.plugins.found:
        check = f"plugin.{plugin.id}"
        if plugin.problem:
            advice = "Put that right, see that `tocsin plugins probe` passes, and restart the workers."
            yield Finding(check, Level.FAULT if plugin.requested else Level.WARNING, plugin.problem, advice)
        else:
            origin = f"signed by {plugin.signer}" if plugin.signer else "installed"
            yield Finding(check, Level.OK, f"{origin}, and {'loaded' if plugin.loaded else 'left out'}")


async def _of_providers(call: Call, faults: list[Fault]) -> list[Finding]:
    if (config := call.services.config) is None:
        if cause := call.services.absent.get("config"):
            return [Finding("configuration", Level.FAULT, cause, "Put it right; `tocsin check` validates it.")]
        return [Finding("providers", Level.UNKNOWN, "there is no configuration file here", "Name it with --config.")]
    wanted = (name for name in config.providers if config.account(name).wanted)
    return await asyncio.gather(*(_of_provider(call, n, [f for f in faults if f.provider == n]) for n in wanted))


async def _of_provider(call: Call, name: str, faults: list[Fault]) -> Finding:
    check, account = f"provider.{name}", call.config.account(name)
    if account.readiness is Readiness.UNAVAILABLE:
        advice = "See to its plug-in. Its deliveries fail meanwhile, and `tocsin failures` can retry them afterwards."
        return Finding(check, Level.FAULT, f"it is {account.obstacle}", advice)
    if not account.usable:
        advice = "Put that right, or set enabled: false. Its deliveries go to another provider, or fail."
        return Finding(check, Level.WARNING, f"it is {account.obstacle}", advice)
    trial = await check_account(call.config, name, call.now)
    if not trial.ok:
        advice = f"Check its settings and the provider's own status, then run `tocsin providers preflight {name}`."
        return Finding(check, Level.FAULT, f"its preflight failed: {trial.result}, {trial.detail}", advice)
    if whole := next((fault for fault in faults if fault.whole), None):
        advice = f"It is probed by itself. After new credentials, `tocsin providers preflight {name}` ends the fault."
        return Finding(check, Level.FAULT, f"{whole.reason} since {whole.since:%Y-%m-%d %H:%M:%S} UTC", advice)
    if faults:
        advice = f"`tocsin deliveries --provider {name} --status retrying` shows whose they are."
        return Finding(check, Level.WARNING, f"hosts or addresses that are paused: {len(faults)}", advice)
    return Finding(check, Level.OK, "ready; it has no preflight" if trial.result == "unchecked" else "preflight passed")
