"""`tocsin run`: the first worker, which also answers HTTP and looks after the other processes."""

import asyncio
import os
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import uvicorn
import uvloop
from fastapi import FastAPI
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ...bus.elections import despite_elections
from ...bus.publisher import Publisher
from ...consumers.context import Context
from ...consumers.journal import catch_up
from ...consumers.pools import pools_for
from ...consumers.worker import Worker, open_context, prepare_streams
from ...operations.admission import Admission
from ...operations.calls import Services
from ...operations.checking import load_file
from ...operations.receipts import Callbacks
from ...runtime.egress import EgressPolicy
from ...runtime.logs import configure_logs, log
from ...runtime.readings import by_worker
from ...runtime.tasks import wait
from ...schema.config_file import Loaded
from ...schema.errors import ConfigurationError, Unavailable
from ...schema.roles import WorkerRole
from ...schema.settings import Settings
from ...store import sign_ins
from ...store.database import Store
from ...web.app import create_app
from ...web.health import create_health_app
from ...web.protocol import MAX_HEAD, BoundedHttp
from .children import Child
from .embedded import embedded_servers
from .own_file import OwnFile
from .process import Plan, Report, prepare_process
from .servers import Server

# Longer than clients and load balancers keep an idle connection, or one may be closed just as it is used again.
_IDLE_SECONDS = 120


def run(path: Path, roles: frozenset[WorkerRole], workers: int, listen: str, embedded: Path | None) -> None:
    loaded = load_file(path)
    configure_logs(worker=1)
    for warning in loaded.warnings:
        log.warning(warning)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the loop takes over: stop what has started
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(listen))
        settings, servers = stack.enter_context(embedded_servers(embedded)) if embedded else (_settings(), [])
        try:
            uvloop.run(_serve(path, loaded, Plan(loaded.config, settings, roles), workers, listener, servers))
        except (ConfigurationError, Unavailable):
            raise
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, Unavailable):
                raise error from None
            log.error("the worker failed", exc_info=error)  # a traceback could quote content
            raise SystemExit(1) from None


def _settings() -> Settings:
    """systemd hands credentials over as files, which are named as the variables are."""
    return Settings(_secrets_dir=os.environ.get("CREDENTIALS_DIRECTORY"))


class Workers:
    """All the processes of this `tocsin run`, as the HTTP interface sees them."""

    def __init__(self, first: Worker, children: Sequence[Child]) -> None:
        self._first, self._children = first, children

    def problems(self) -> list[str]:
        others = [f"worker {child.number}: {problem}" for child in self._children for problem in child.report.problems]
        return [*self._first.problems(), *others]

    def collect(self) -> Iterator[Metric]:
        first = Report.of(self._first)
        readings = {1: [*first.metrics, *_vitals(first, 0)]}
        readings |= {c.number: [*c.metrics, *_vitals(c.report, c.restarts)] for c in self._children}
        return by_worker(readings)


def _vitals(report: Report, restarts: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("tocsin_worker_ready", "Whether it reaches its servers and consumes.", not report.problems)
    yield CounterMetricFamily("tocsin_worker_restarts", "Times that it died and was started again.", restarts)


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """It goes on answering while the workers drain."""
        yield


async def _serve(
    path: Path, loaded: Loaded, plan: Plan, count: int, listener: socket.socket, servers: Sequence[Server]
) -> None:
    stopping, reloading = prepare_process(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloading.set)
    async with open_context(plan.config, plan.settings, stopping, plan.roles) as context, AsyncExitStack() as stack:
        patiently = partial(despite_elections, context.streams.connection)
        await patiently(partial(prepare_streams, context))
        await patiently(partial(catch_up, context))  # before the file, which has the last word on whom it declares
        revision = await (file := OwnFile(path, loaded, context)).save()
        host, port = listener.getsockname()[:2]
        if WorkerRole.API in plan.roles:
            async with context.store.session() as db:
                await sign_ins.note_address(db, plan.config.public_url or _local_url(host, port))
        worker = await patiently(partial(Worker.create, context, plan.roles))
        children = [Child(number, plan) for number in range(2, count + 1)]
        app = await _open_app(stack, plan, context, Workers(worker, children))
        limits: dict[str, Any] = {"http": BoundedHttp, "h11_max_incomplete_event_size": MAX_HEAD}
        limits |= {"timeout_graceful_shutdown": 2, "timeout_keep_alive": _IDLE_SECONDS}
        limits |= {"ws": "wsproto", "ws_max_size": 65536, "ws_per_message_deflate": False}
        http = _HttpServer(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", **limits))

        log.info("started", listen=f"{host}:{port}", workers=count, roles=sorted(plan.roles), revision=revision)
        async with asyncio.TaskGroup() as group:
            group.create_task(http.serve([listener]))
            group.create_task(_keep_running(servers, stopping))
            reloader = group.create_task(file.keep(reloading))
            await asyncio.wait(
                [group.create_task(worker.run()), *(group.create_task(c.run(stopping)) for c in children)]
            )
            if WorkerRole.API in plan.roles:
                app.state.followers.close()
            http.should_exit = True
            reloader.cancel()
    log.info("stopped")


async def _open_app(stack: AsyncExitStack, plan: Plan, context: Context, workers: Workers) -> FastAPI:
    """With connections of its own, so that no flood of requests keeps the pipeline waiting for one."""
    config, require, clock = plan.config, plan.settings.require, context.clock
    size = pools_for(plan.roles).http
    store = await stack.enter_async_context(
        Store.open(require("database_url"), require("keys"), size=size, gate=context.gate)
    )
    publisher = await stack.enter_async_context(Publisher(plan.settings.nats()))
    services = Services(clock, config, store, context.catalogue, publisher, context.streams)
    admission = Admission(services, store, config.api, EgressPolicy(config.egress))
    stack.push_async_callback(admission.close)
    if WorkerRole.API not in plan.roles:
        return create_health_app(workers, admission)
    callbacks = Callbacks(config, store, clock)
    stack.push_async_callback(callbacks.close)
    return create_app(workers, admission, callbacks)


async def _keep_running(servers: Sequence[Server], stopping: asyncio.Event) -> None:
    while not await wait(stopping, 1):
        for server in servers:
            if not server.running:
                log.warning(f"the embedded {server.name} ended, and will be started again")
                server.launch()


def _local_url(host: str, port: int) -> str:
    host = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"


def _listener(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ConfigurationError("--listen takes HOST:PORT, as in 127.0.0.1:8080")
    host = host.strip("[]") or "127.0.0.1"
    try:
        return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from None
