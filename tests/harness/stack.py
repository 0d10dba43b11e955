"""A NATS server, a database, and `tocsin` processes that use them."""

import asyncio
import json
import multiprocessing.connection
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import asyncpg
import httpx
import nats
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tocsin.cli.wiring.nats_server import NatsServer
from tocsin.cli.wiring.postgres_server import PostgresServer
from tocsin.cli.wiring.servers import free_port, stop_with_parent
from tocsin.domain.access import Caller
from tocsin.domain.deliveries import Status
from tocsin.operations import ledger
from tocsin.operations.calls import Call, Services, every_item
from tocsin.operations.keys import new_key
from tocsin.operations.tasks import show_task
from tocsin.operations.tokens import create_token
from tocsin.runtime.clock import Clock
from tocsin.schema.errors import NotFound
from tocsin.schema.requests import NewToken, Search
from tocsin.store import partitions
from tocsin.store.catalogue import Latest
from tocsin.store.database import Session, Store
from tocsin.store.migrations import migrate
from tocsin.testing.waiting import PATIENCE

from .forks import Fork
from .waiting import eventually

ROOT = Path(__file__).parents[2]
TOCSIN = (str(Path(sys.executable).with_name("tocsin")),)


def clean_environment(**extra):
    return {name: value for name, value in os.environ.items() if not name.startswith("TOCSIN_")} | extra


def start_postgres(folder):
    server = PostgresServer(folder / "postgres", free_port(), secrets.token_hex(8))
    server.start()
    return server


def new_nats(folder):
    return NatsServer(folder, free_port(), secrets.token_hex(8), secrets.token_hex(16))


async def new_database(postgres, name=None, template="template1"):
    name = name or f"tocsin_{secrets.token_hex(6)}"
    connection = await asyncpg.connect(postgres.url)
    try:
        await connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    finally:
        await connection.close()
    return postgres.url.replace("/postgres?", f"/{name}?")


async def migrated_template(postgres):
    """Made once for each server, since a copy is quicker than migrating again."""
    with suppress(asyncpg.DuplicateDatabaseError):
        connection = await asyncpg.connect(await new_database(postgres, "migrated"))
        await migrate(connection, apply=True)
        async with connection.transaction():
            await partitions.create_missing(Session(connection, None, None), datetime.now(UTC))
        await connection.close()
    return "migrated"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.split("\n") if line]


async def run_command(*arguments, env, input=b"", cwd=None):
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, arguments), env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe
    )
    out, err = await process.communicate(input)
    return Done(process.returncode, out.decode(), err.decode())


class Service:
    """One `tocsin run`."""

    def __init__(self, stack, command, arguments, env, log):
        self._stack, self._token, self.log_file = stack, None, log
        log.touch()
        module, arguments = None if command == TOCSIN else command[-1], list(arguments)
        arguments += [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
        if "--embedded" not in arguments and stack.forks:
            self.process = Fork(module, arguments, env=env, cwd=ROOT, streams=(os.devnull, log, log))
            return
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, *arguments], env=env, cwd=ROOT, stdout=output, stderr=output, preexec_fn=stop_with_parent()
            )

    @property
    def log(self):
        return self.log_file.read_text()

    def logged(self, event):
        lines = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == event]

    @property
    def processes(self):
        first = psutil.Process(self.process.pid)
        return [first, *first.children()]

    async def get(self, path):
        return await self.request("GET", path)

    async def url(self):
        def started():
            assert self.process.poll() is None, self.log
            return self.logged("started")

        [line] = await eventually(started, "the service to start")
        return f"http://{line['listen']}"

    async def request(self, method, path, **more):
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=PATIENCE) as client:
            return await client.request(method, await self.url() + path, **more)

    async def metrics(self):
        self._token = self._token or await self._stack.token("viewer", tenant="system")
        response = await self.request("GET", "/metrics", headers={"authorization": f"Bearer {self._token}"})
        return response.raise_for_status().text

    async def is_ready(self):
        return (await self.get("/readyz")).status_code == 200

    async def ready(self):
        await eventually(self.is_ready, "/readyz")
        return self

    async def problem(self, text):
        async def reported():
            response = await self.get("/readyz")
            return response.status_code == 503 and text in response.text

        await eventually(reported, f"/readyz to report {text}")

    async def metric(self, name, **labels):
        families = text_string_to_metric_families(await self.metrics())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def signal(self, number):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    async def ended(self):
        await eventually(lambda: self.process.poll() is not None, "the service to end")
        return self.process.returncode

    async def stop(self):
        self.process.terminate()
        return await self.ended()

    async def kill(self):
        if self.process.poll() is None:
            self.signal(signal.SIGKILL)
        await self.ended()


class Stack:
    def __init__(self, folder, nats_servers, database_url):
        self.folder, self.nats_servers, self.database_url = folder, nats_servers, database_url
        self.nats = nats_servers[0]
        self.config = folder / "tocsin.yaml"
        self.clock = Clock(folder / "clock")
        self.services, self._idle = [], {}
        self.forks = False  # in place of starting each process afresh
        self.env = clean_environment(
            TOCSIN_NATS_URL=",".join(server.url for server in nats_servers),
            TOCSIN_DATABASE_URL=database_url,
            TOCSIN_KEYS=new_key(),
            TOCSIN_CLOCK_FILE=str(folder / "clock"),
            XDG_STATE_HOME=str(folder),
        )

    @classmethod
    @asynccontextmanager
    async def create(cls, folder, postgres, nats_servers=None, template="template1"):
        async with AsyncExitStack() as cleanup:
            database_url = await new_database(postgres, template=template)
            stack = cls(folder, nats_servers or [new_nats(folder / "nats")], database_url)
            stack._cleanup, stack._store = cleanup, None
            for server in stack.nats_servers:
                cleanup.callback(server.stop)
                server.start()
            # A stock client, as any producer would have.
            stack.client = await nats.connect(
                [server.url for server in stack.nats_servers],
                max_reconnect_attempts=-1,
                reconnect_time_wait=0.1,
                error_cb=_ignore,
            )
            stack.jetstream = stack.client.jetstream()
            cleanup.push_async_callback(stack._close)
            yield stack

    async def _close(self):
        for service in self.services:
            await service.kill()
        for connection in (connection for idle in self._idle.values() for connection in idle):
            connection.terminate()
        with suppress(nats.errors.Error, OSError):
            await self.client.close()

    def configure(self, config):
        self.config.write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))

    def launch(self, *options, command=TOCSIN, **env):
        log = self.folder / f"tocsin-{len(self.services)}.log"
        self.services.append(Service(self, command, ["run", "--config", self.config, *options], self.env | env, log))
        return self.services[-1]

    async def start(self, config=None, *options, **launch):
        if config is not None:
            self.configure(config)
        return await self.launch(*options, **launch).ready()

    async def cli(self, *arguments, input=b""):
        if not self.forks:
            return await run_command(*TOCSIN, *arguments, env=self.env, input=input, cwd=self.folder)
        with tempfile.TemporaryDirectory() as folder:
            streams = given, out, err = [Path(folder, name) for name in ("in", "out", "err")]
            given.write_bytes(input)
            fork = Fork(None, arguments, env=self.env, cwd=self.folder, streams=streams)
            await asyncio.to_thread(multiprocessing.connection.wait, [fork.sentinel])
            return Done(fork.returncode, out.read_bytes().decode(), err.read_bytes().decode())

    async def publish(self, kind, event=None, *, tenant="acme", headers=None, **fields):
        body = event if isinstance(event, bytes) else json.dumps((event or {}) | fields).encode()
        return await self.jetstream.publish(f"tocsin.events.{tenant}.{kind}", body, headers=headers)

    async def publish_all(self, kind, events, tenant="acme"):
        events = list(events)
        for start in range(0, len(events), 200):
            await asyncio.gather(*(self.publish(kind, event, tenant=tenant) for event in events[start : start + 200]))

    async def sql(self, query, *values):
        connection = await asyncpg.connect(self.database_url)
        try:
            return await connection.fetch(query, *values)
        finally:
            connection.terminate()

    async def count(self, rows):
        """Waits ask this over and over, so it keeps its connection for as long as that works."""
        query, idle = f"SELECT count(*) FROM {rows}", self._idle.setdefault(self.database_url, [])
        while True:
            is_new = not idle
            connection = idle.pop() if idle else await asyncpg.connect(self.database_url, statement_cache_size=0)
            try:
                count = await connection.fetchval(query)
            except BaseException as error:
                connection.terminate()
                if is_new or not isinstance(error, Exception):
                    raise
            else:
                idle.append(connection)
                return count

    async def store(self):
        if self._store is None:
            self._store = await self._cleanup.enter_async_context(
                Store.open(self.database_url, self.env["TOCSIN_KEYS"])
            )
        return self._store

    async def call(self, tenant=None):
        """As the command line would make it."""
        return Call(Services(self.clock, store=await self.store(), latest=Latest()), Caller("cli:test", None), tenant)

    async def token(self, *roles, tenant="acme", **limits):
        return (await create_token(await self.call(tenant), NewToken(roles=list(roles), **limits))).token

    async def api(self, *roles, token=None, **limits):
        """A client of the latest service, with a new token."""
        headers = {"authorization": f"Bearer {token or await self.token(*roles, **limits)}"} if roles or token else {}
        client = httpx.AsyncClient(
            base_url=await self.services[-1].url(), headers=headers, trust_env=False, verify=False, timeout=PATIENCE
        )
        return await self._cleanup.enter_async_context(client)

    async def _listed(self, operation, tenant=None, **search):
        return [item async for item in every_item(partial(operation, await self.call(tenant), Search(**search)))]

    async def deliveries(self, **search):
        return await self._listed(ledger.list_deliveries, **search)

    async def dead_letters(self, count=0, **search):
        await eventually(lambda: self._at_least(count, "dead_letters"), f"{count} dead letters")
        return await self._listed(ledger.list_dead_letters, **search)

    async def story(self, event_id, tenant=None, kind=None, reveal=False):
        async def told():
            with suppress(NotFound):
                return await ledger.explain(await self.call(tenant), event_id, kind, reveal=reveal)

        [story] = await eventually(told, f"the story of {event_id}")
        return story

    async def routed(self):
        """Waits until every event published so far has been committed and acked."""

        last = (await self.jetstream.stream_info("TOCSIN_EVENTS")).state.last_seq

        async def caught_up():
            info = await self.jetstream.consumer_info("TOCSIN_EVENTS", "router")
            return info.delivered.stream_seq >= last and not info.num_ack_pending

        await eventually(caught_up, "the router to catch up")

    async def settled(self, timeout=PATIENCE):
        """Waits until every event is routed and every delivery is final. Returns the deliveries."""
        await self.routed()
        unfinished = ", ".join(f"'{status}'" for status in Status if not status.final)

        async def all_final():
            return not await self.count(f"deliveries WHERE status IN ({unfinished})")

        await eventually(all_final, "every delivery to be final", timeout)
        return await self.deliveries()

    async def recorded(self):
        """Waits until no send is in flight. One that the clock jumps over would look as if it had hung."""

        async def none_in_flight():
            return not await self.count("deliveries WHERE status = 'sending'")

        await eventually(none_in_flight, "every outcome to be recorded")

    async def finished(self, task_id, timeout=PATIENCE):
        """Waits for the end of a task, and returns its report."""
        await self.reaches(1, f"tasks WHERE id = '{task_id}' AND finished_at IS NOT NULL", timeout)
        return await show_task(await self.call(), task_id)

    async def reaches(self, count, rows, timeout=PATIENCE):
        await eventually(lambda: self._at_least(count, rows), f"{count} {rows}", timeout)

    async def _at_least(self, count, rows):
        return await self.count(rows) >= count


async def _ignore(_error):
    pass
