"""Saves the catalogue of the service's own file: at the start, and on SIGHUP."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...consumers.context import Context
from ...domain.access import Caller
from ...operations.calls import Call, Services
from ...operations.checking import check_config
from ...operations.configuration import Fingerprints, Superseded, apply_catalogue, fingerprints_of_own
from ...runtime.logs import log
from ...runtime.tasks import wait
from ...schema.config import Config
from ...schema.errors import ConfigurationError, Unavailable

_LOOK_SECONDS = 2


class OwnFile:
    def __init__(self, path: Path, context: Context) -> None:
        self._path, self._context = path, context
        self._waiting: Fingerprints | None = None  # as the file was at the start, for it may change meanwhile

    async def save(self) -> int | None:
        """Returns the revision, or None if it has to wait for the processes of a newer file to end."""
        config = self._context.config
        prints = self._waiting or await self._fingerprints(config)
        try:
            return await self._apply(config, prints, starting=True)
        except Superseded:
            if not self._waiting:
                log.warning("a newer file is in force; this one is saved once no process runs that, or on SIGHUP")
            self._waiting = prints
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
            config, _ = await asyncio.to_thread(check_config, self._path, self._context.config)
            if _deployment(config) != _deployment(self._context.config):
                raise ConfigurationError("only templates and tenants can change without a restart")
            log.info("reloaded", revision=await self._apply(config, await self._fingerprints(config), starting=False))
        except (ConfigurationError, Unavailable) as error:
            log.error("not reloaded", cause=str(error))

    def _call(self, config: Config) -> Call:
        context = self._context
        return Call(Services(context.clock, config, context.store, context.catalogue), Caller("file", None), None)

    async def _fingerprints(self, config: Config) -> Fingerprints:
        return await asyncio.to_thread(fingerprints_of_own, self._call(config), self._path)

    async def _apply(self, config: Config, prints: Fingerprints, *, starting: bool) -> int:
        worker = self._context.lease.worker
        revision, warnings = await apply_catalogue(self._call(config), config, prints, worker, starting=starting)
        self._waiting = None
        for warning in warnings:
            log.warning(warning, revision=revision)
        return revision


def _deployment(config: Config) -> Config:
    return replace(config, templates={}, tenants={})
