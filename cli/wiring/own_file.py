"""Saves the catalogue of the service's own file: at the start, and on SIGHUP."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...consumers.context import Context
from ...domain.access import Caller
from ...operations.calls import Call, Services
from ...operations.checking import load_file
from ...operations.configuration import Superseded, apply_catalogue, fingerprints_of_own
from ...runtime.logs import log
from ...runtime.tasks import wait
from ...schema.config import Config
from ...schema.config_file import Loaded
from ...schema.errors import ConfigurationError, Unavailable

_LOOK_SECONDS = 2


class OwnFile:
    def __init__(self, path: Path, at_start: Loaded, context: Context) -> None:
        self._path, self._at_start, self._context = path, at_start, context
        self._waiting = False

    async def save(self) -> int | None:
        """Returns the revision, or None if it has to wait for the processes of a newer file to end."""
        try:
            return await self._apply(self._at_start, starting=True)
        except Superseded:
            if not self._waiting:
                log.warning("a newer file is in force; this one is saved once no process runs that, or on SIGHUP")
            self._waiting = True
            return None

    async def keep(self, reload: asyncio.Event) -> None:
        """Runs until cancelled. That it saves a file which had to wait is what completes a rollback."""
        while True:
            if await wait(reload, _LOOK_SECONDS):
                reload.clear()
                await self._reload()
            elif self._waiting and not self._context.stopping.is_set():
                with suppress(ConfigurationError, Unavailable):
                    if revision := await self.save():
                        log.info("saved", revision=revision)

    async def _reload(self) -> None:
        try:
            file = await asyncio.to_thread(load_file, self._path, self._context.config)
            if _deployment(file.config) != _deployment(self._context.config):
                raise ConfigurationError("only templates and tenants can change without a restart")
            log.info("reloaded", revision=await self._apply(file, starting=False))
        except (ConfigurationError, Unavailable) as error:
            log.error("not reloaded", cause=str(error))

    def _call(self, config: Config) -> Call:
        context = self._context
        return Call(Services(context.clock, config, context.store, context.catalogue), Caller("file", None), None)

    async def _apply(self, file: Loaded, *, starting: bool) -> int:
        call, worker = self._call(file.config), self._context.lease.worker
        prints = fingerprints_of_own(call, file)
        revision, warnings = await apply_catalogue(call, file.config, prints, worker, starting=starting)
        self._waiting = False
        for warning in warnings:
            log.warning(warning, revision=revision)
        return revision


def _deployment(config: Config) -> Config:
    return replace(config, templates={}, tenants={})
