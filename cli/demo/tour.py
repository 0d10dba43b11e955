"""The demo's script. It drives the real commands, and fails if it does not see what it says."""

import json
import logging
import os
import queue
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from ...operations.keys import new_webhook_secret
from ...schema.errors import Unavailable
from ..wiring.servers import stop_with_parent
from .receivers import Receivers

_TOCSIN = (sys.executable, "-P", "-m", "tocsin.cli.main")
_PATIENCE_SECONDS = 60


def tour() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("mail.log").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Requiring AUTH while not requiring TLS")  # it is all on loopback
    secret, password = new_webhook_secret(), secrets.token_hex(16)
    receivers = Receivers(secret, password)
    with tempfile.TemporaryDirectory(prefix="tocsin-demo-") as folder, receivers.listening() as (mail, hook):
        environment = {
            **{
                name: value
                for name, value in os.environ.items()
                if name == "TOCSIN_POSTGRES_BIN" or "TOCSIN" not in name
            },
            "DEMO_MAIL_PORT": str(mail),
            "DEMO_MAIL_PASSWORD": password,
            "DEMO_HOOK_PORT": str(hook),
            "DEMO_HOOK_SECRET": secret,
            "XDG_STATE_HOME": folder,  # so that commands find this instance, and no other
        }
        _Tour(Path(folder), environment, receivers).give()


class _Tour:
    def __init__(self, folder: Path, environment: dict[str, str], receivers: Receivers) -> None:
        self._folder, self._environment, self._receivers = folder, environment, receivers

    def give(self) -> None:
        _heading("Starting Tocsin with its own NATS and PostgreSQL, a mail server and a webhook receiver")
        with self._service():
            _heading("1. An event arrives by email and by webhook")
            self._publish("evt-1", "db-1")
            self._expect(2)

            _heading("2. Publishing it again sends nothing")
            # Spelt differently, so that it gets past JetStream's brief memory to the ledger's long one.
            self._publish("evt-1", "db-1", severity="ERROR")
            self._await_story("evt-1", lambda story: len(story["arrivals"]) == 2 and _all_sent(story))
            if not self._receivers.arrivals.empty():
                raise Unavailable("the duplicate was sent")
            print("  The ledger shows a duplicate, and the receivers got nothing.")

            _heading("3. The webhook receiver fails: three quick tries, a wait, and then it recovers")
            self._receivers.failures_left = 3
            self._publish("evt-2", "db-2")
            self._expect(5)
            self._await_story("evt-2", _all_sent)

            _heading("4. Every event has its story")
            self._show("explain", "evt-1")
            self._show("explain", "evt-2")
        _heading("Everything has stopped. To start on your own: tocsin init")

    @contextmanager
    def _service(self) -> Iterator[None]:
        config = self._folder / "tocsin.yaml"
        config.write_bytes((files(__package__) / "demo.yaml").read_bytes())
        with subprocess.Popen(
            [*_TOCSIN, "run", "--config", config, "--embedded", self._folder / "data", "--listen", "127.0.0.1:0"],
            env=self._environment,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=stop_with_parent(),
        ) as service:
            try:
                assert service.stderr is not None
                output = ""
                while '"started"' not in output:
                    if not (line := service.stderr.readline()):
                        raise Unavailable(f"Tocsin did not start:\n{output}")
                    output += line
                yield
            finally:
                service.terminate()
                service.communicate()

    def _publish(self, id: str, host: str, severity: str = "error") -> None:
        data = json.dumps({"host": host, "percent": 97})
        self._show(
            "publish", "--tenant", "acme", "--kind", "disk.full", "--id", id, "--severity", severity, "--data", data
        )

    def _expect(self, count: int) -> None:
        for _ in range(count):
            try:
                print(f"  <- {self._receivers.arrivals.get(timeout=_PATIENCE_SECONDS)}", flush=True)
            except queue.Empty:
                raise Unavailable("a message did not arrive") from None

    def _await_story(self, id: str, complete: Callable[[Any], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not complete(json.loads(self._run("explain", id, "--json"))):
            if time.monotonic() > deadline:
                raise Unavailable(f"the ledger does not show what happened to {id}")

    def _show(self, *arguments: str) -> None:
        print(f"$ tocsin {shlex.join(arguments)}", flush=True)
        print(self._run(*arguments), end="\n" * (arguments[0] == "explain"), flush=True)

    def _run(self, *arguments: str) -> str:
        done = subprocess.run([*_TOCSIN, *arguments], env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"tocsin {arguments[0]} failed: {done.stderr}")
        return done.stdout


def _all_sent(story: Any) -> bool:
    return [delivery["status"] for delivery in story["deliveries"]] == ["sent", "sent"]


def _heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)
