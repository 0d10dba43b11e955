"""Servers and workers on the hosts of a network."""

import asyncio
import http.client
import json
import socket
from contextlib import closing

import nats

from tests.harness.waiting import eventually
from tocsin.cli.wiring.nats_server import NatsServer
from tocsin.cli.wiring.postgres_server import PostgresServer
from tocsin.testing.waiting import PATIENCE

from .network import HUB, SUBNET

_PASSWORD = "only-the-test-is-on-this-network"
_HTTP_PORT = 8080


class HubPostgres(PostgresServer):
    def __init__(self, folder):
        super().__init__(folder, 5432, _PASSWORD)

    @property
    def url(self):
        return super().url.replace("127.0.0.1", HUB)

    def _run(self, program, *arguments):
        if program == "postgres":
            (self.folder / "data" / "pg_hba.conf").write_text(f"host all all {SUBNET} scram-sha-256\n")
            arguments += (f"--listen_addresses={HUB}",)
        return super()._run(program, *arguments)


class Node(NatsServer):
    """A host's NATS server, with NATS's own timeouts."""

    def __init__(self, folder, host, hosts):
        super().__init__(folder / f"nats-{host.address.replace('.', '-')}", 4222, _PASSWORD, _PASSWORD)
        self.host = host
        routes = [f"nats://{peer.address}:6222" for peer in hosts if peer is not host]
        self.options |= {
            "server_name": host.address,
            "listen": f"{host.address}:{self.port}",
            "cluster": {"name": "drill", "listen": f"{host.address}:6222", "routes": routes},
        }

    @property
    def url(self):
        return super().url.replace("127.0.0.1", self.host.address)

    def launch(self):
        with self.host.entered():
            super().launch()

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host.address, self.port)) == 0


class Cluster:
    """A node and a worker on each host. A worker is told of one node, `offset` hosts on, and learns of the rest."""

    def __init__(self, stack, offset):
        self._stack, self.nodes, self.workers = stack, stack.nats_servers, {}
        self._first_node = dict(zip(self.nodes, self.nodes[offset:] + self.nodes[:offset], strict=True))

    def launch_worker(self, node):
        with node.host.entered():
            listen, url = f"{node.host.address}:{_HTTP_PORT}", self._first_node[node].url
            self.workers[node] = self._stack.launch("--listen", listen, TOCSIN_NATS_URL=url)
        return self.workers[node]

    async def problems(self, node):
        """What its worker's /readyz says when asked on its own host, which no partition prevents."""

        def ask():
            connection = http.client.HTTPConnection(node.host.address, _HTTP_PORT, PATIENCE)
            with node.host.entered(), closing(connection):
                connection.request("GET", "/readyz")
                return json.load(connection.getresponse())["problems"]

        return await asyncio.to_thread(ask)

    async def ready(self, *nodes):
        async def all_ready():
            return not any([await self.problems(node) for node in nodes or self.nodes])

        await eventually(all_ready, "the workers to be ready", 120)

    async def watch_from(self, node):
        """Moves the test's stock client, which would stay on a node that has lost its peers."""
        old, self._stack.client = self._stack.client, await nats.connect(node.url, max_reconnect_attempts=-1)
        self._stack.jetstream = self._stack.client.jetstream()
        await old.close()

    async def formed(self):
        await self._until(lambda jetstream: jetstream.account_info(), "JetStream to elect a leader")

    async def whole(self):
        """Waits until every replica has caught up. Returns each stream's leader."""

        async def leaders(jetstream):
            groups = {stream.config.name: stream.cluster for stream in await jetstream.streams_info()}
            readers = [each.cluster for name in groups for each in await jetstream.consumers_info(name)]
            current = (sum(peer.current for peer in group.replicas or ()) for group in (*groups.values(), *readers))
            by_name = {node.host.address: node for node in self.nodes}
            return set(current) == {2} and {name: by_name[group.leader] for name, group in groups.items()}

        return await self._until(leaders, "every replica to catch up")

    async def _until(self, check, what):
        async def holds():
            try:
                return await check(self._stack.client.jetstream(timeout=1))
            except (nats.errors.Error, OSError):
                return None

        return await eventually(holds, what, 120)
