"""Makes a configuration file's catalogue the one in force."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ..channels.registry import PROVIDERS
from ..domain import editing
from ..domain.access import Right
from ..domain.catalogue import Catalogue
from ..domain.deployment import Readiness
from ..domain.items import Change, Deployment, declared_items
from ..domain.problems import Problem
from ..domain.routes import routes_of
from ..domain.sections import Section
from ..domain.stock import Stock
from ..domain.templating import is_template
from ..schema.catalogue import Edit
from ..schema.catalogue_file import CatalogueFile
from ..schema.config import Config
from ..schema.config_file import Loaded
from ..schema.errors import ConfigurationError, Conflict, Unavailable
from ..schema.validation import MAX_REPORTED, spelt
from ..store import circuits, health
from ..store.database import Session
from .calls import Call, operation
from .edits import commit, latest_of


class Fingerprints(NamedTuple):
    whole: str
    parts: dict[str, str]


class Superseded(Exception):
    """A process is running whose file has taken the place of this one, as in a rolling update."""


async def apply_catalogue(
    call: Call, config: Config, prints: Fingerprints, worker: int, *, starting: bool
) -> tuple[int, list[str]]:
    """For the service's own file. Returns the revision in force, and warnings that are fit for a log.

    What the file breaks in the API's items stops a reload. It does not stop a start, which would stop every page.
    A start raises Superseded, where it would otherwise undo a newer file under the processes that use it.
    """
    saved = config.catalogue()
    sources = {name: source.tenant for name, source in config.sources.items() if not is_template(source.tenant)}
    async with latest_of(call).editing(call.store, None) as (db, number, stock):
        if starting and await db.value("is_file_superseded", fingerprint=prints.whole, now=call.now):
            raise Superseded
        await db.run("note_file_load", fingerprint=prints.whole, worker=worker)
        saved = await _as_other_workers_have_it(db, stock, saved)
        fixed = saved.providers, saved.routing, saved.residency, saved.expire_after
        deployment = Deployment(*fixed, sources, prints.parts)
        changes, warnings, broken = await asyncio.to_thread(_weigh, stock, saved, deployment)
        faults = [f"tenant {tenant}: the file breaks {_discreetly(problem)}" for tenant, problem in broken]
        if faults and not starting:
            raise ConfigurationError("\n".join([*faults, "`tocsin apply --dry-run` says how"]))
        await circuits.free_stalled(db, [name for name in saved.providers if routes_of(saved).peers(name)])
        edit = await commit(call, db, changes, "catalogue.load")
    return edit.revision or number, warnings + faults


async def _as_other_workers_have_it(db: Session, stock: Stock, own: Catalogue) -> Catalogue:
    """All workers go by one catalogue, so one that lacks a plug-in must not take its providers from the rest."""
    lacking = {name for name, account in own.providers.items() if account.readiness is Readiness.UNAVAILABLE}
    if not (served := lacking and lacking & await health.plugin_providers(db)):
        return own
    running = stock.catalogue().providers
    kept = {name: a for name, a in running.items() if name in served and a.type == own.providers[name].type}
    return replace(own, providers={**own.providers, **kept})


@operation(Right.CONFIGURE, system=True)
async def apply_file(call: Call, name: str, content: bytes, environment: Mapping[str, str], *, dry_run: bool) -> Edit:
    """Make a file's tenants and templates the ones in force.

    `environment` is the caller's own, and never the service's.
    """
    file = await asyncio.to_thread(CatalogueFile, name, content, environment)
    async with latest_of(call).editing(call.store, None) as (db, number, stock):
        if not number:
            raise Unavailable("nothing has run on this database yet: start with `tocsin run`")
        if differing := parts_needing_a_restart(call, file, deployment := stock.deployment):
            cause = "is not as the service was started with; only templates and tenants can change without a restart"
            raise file.refusal([Problem((key,), cause) for key in differing])
        catalogue, doubts = await asyncio.to_thread(file.catalogue, stock.catalogue(), deployment, PROVIDERS)
        changes, warnings, broken = await asyncio.to_thread(_weigh, stock, catalogue, deployment)
        if broken:
            lines = (f"tenant {tenant}: {spelt(problem.place)}: {problem.message}" for tenant, problem in broken)
            raise Conflict("\n".join(["the file would break what was written through the API", *lines]))
        return await commit(call, db, changes, "catalogue.apply", dry_run=dry_run, warnings=doubts + warnings)


def parts_needing_a_restart(call: Call, file: CatalogueFile, deployment: Deployment) -> list[str]:
    given = _fingerprints(call, file.deployment_as_written())
    return sorted({key for key, _ in given.items() ^ deployment.fingerprints.items()})


def fingerprints_of_own(call: Call, file: Loaded) -> Fingerprints:
    return Fingerprints(call.store.hasher.of_bytes(file.content).hex(), _fingerprints(call, file.deployment_as_written))


def _fingerprints(call: Call, parts: Mapping[str, bytes]) -> dict[str, str]:
    return {key: call.store.hasher.of_bytes(part).hex() for key, part in parts.items()}


def _weigh(
    stock: Stock, catalogue: Catalogue, deployment: Deployment
) -> tuple[list[Change], list[str], list[tuple[str, Problem]]]:
    """The changes, the warnings, and by tenant what would be broken."""
    changes = editing.changes_to_declare(stock, declared_items(catalogue, deployment))
    if not changes:
        return [], [], []
    after = stock.after(change.after for change in changes)
    broken = ((name, problem) for name in after.tenants for problem in editing.declaration_problems(stock, after, name))
    return changes, list(_displacements(stock, after, changes)), list(islice(broken, MAX_REPORTED))


def _displacements(before: Stock, after: Stock, changes: list[Change]) -> Iterator[str]:
    taken = Counter((old.tenant, old.section) for old, _ in changes if old and not old.declared)
    for (tenant, section), count in taken.items():
        yield f"tenant {tenant}: the file takes over {count} of the {section} that the API wrote; the diff keeps them"
    for tenant in sorted(before.tenants.keys() - after.tenants.keys()):
        if count := sum(1 for _ in after.every_item(tenant)):
            yield f"tenant {tenant} is gone; the items that the API wrote ({count}) are kept, and return with it"


def _discreetly(problem: Problem) -> str:
    """With nobody's id."""
    section, _, *within = problem.place
    return f"a person's {spelt(tuple(within))}" if section == Section.PEOPLE else spelt(problem.place)
