"""A server that runs as our child, listens on loopback only, and does not outlive us."""

import ctypes
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...schema.errors import Unavailable

HOST = "127.0.0.1"

_START_SECONDS = 120  # recovering a large store takes a while
_PR_SET_PDEATHSIG = 1


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((HOST, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


def stop_with_parent() -> Callable[[], object] | None:
    """For `preexec_fn`: Linux then interrupts the child when we end, even by `kill -9`."""
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGINT)) if sys.platform == "linux" else None


class Server(ABC):
    name: str

    def __init__(self, folder: Path, port: int, password: str) -> None:
        self.folder, self.port, self.password = folder, port, password
        self.log = folder.with_suffix(".log")
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def launch(self) -> None:
        """Call it from the main thread: the child is told to stop when the thread that made it ends."""

    @abstractmethod
    def answers(self) -> bool: ...

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        self.launch()
        deadline = time.monotonic() + _START_SECONDS
        while not (self.running and self.answers()):
            if not self.running or time.monotonic() > deadline:
                self.stop()
                raise self._failure("did not start")
            time.sleep(0.01)

    def stop(self) -> None:
        if self.process is not None:
            self.process.send_signal(signal.SIGINT)  # a clean stop that does not wait for clients
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def _spawn(self, command: Sequence[str | Path], **options: Any) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C must not stop it before the workers have drained
                preexec_fn=stop_with_parent(),
                **options,
            )

    def _failure(self, what: str) -> Unavailable:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        return Unavailable(f"the embedded {self.name} {what}. {self.log} ends:\n{last_lines}")
