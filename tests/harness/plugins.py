"""The example plug-in, changed to order, as a bundle or as installed."""

import json
import shutil
import sys
import tomllib

import pytest

from tocsin.channels.plugins import signatures
from tocsin.channels.plugins.importer import unmount
from tocsin.testing import mounted
from tocsin.testing.samples import checked

from .stack import ROOT

EXAMPLE, PACKAGE = ROOT / "examples" / "noticeboard", "tocsin_noticeboard"
BOARD = {"type": "noticeboard", "url": "http://127.0.0.1:9", "token": "a-secret-token"}


class Workshop:
    """The plug-in leaves a mark when its code runs."""

    def __init__(self, folder):
        self.folder, self.source = folder, shutil.copytree(EXAMPLE, folder / "noticeboard")
        self.bundle, self.section = folder / "bundles" / "noticeboard", {}
        self._mark = folder / "ran"
        self.add(f"open({str(self._mark)!r}, 'w').close()")

    @property
    def has_run(self):
        return self._mark.exists()

    def add(self, code):
        with (self.source / PACKAGE / "__init__.py").open("a") as file:
            print(code, file=file)

    def swap(self, old, new):
        for path in (self.source / "pyproject.toml", self.source / PACKAGE / "__init__.py"):
            path.write_text(path.read_text().replace(old, new))

    def mount(self):
        self.section = mounted(self.source, self.folder)
        return self

    def sign_with(self, **changes):
        """A manifest that `pack` would never write, by a signer who is trusted all the same."""
        path = self.bundle / "manifest.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
        signatures.add_signature(self.bundle, path.read_bytes(), signatures.private_key(self.folder / "signing.pem"))

    def install(self, monkeypatch):
        """As pip would leave it."""
        project = tomllib.loads((self.source / "pyproject.toml").read_text())["project"]
        (info := self.source / f"{PACKAGE}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 1.0\n")
        with (info / "entry_points.txt").open("w") as file:
            for group, points in project["entry-points"].items():
                print(f"[{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
        monkeypatch.syspath_prepend(self.source)

    def config(self, providers=None, **section):
        return checked({"providers": {"board": BOARD} if providers is None else providers} | self.plugins(**section))[0]

    def plugins(self, **section):
        return {"plugins": self.section | section}

    def plugin(self, providers=None, **section):
        [plugin] = self.config(providers, **section).plugins.found
        return plugin


def _forget():
    unmount(PACKAGE)
    sys.modules.pop(PACKAGE, None)


@pytest.fixture
def workshop(tmp_path):
    _forget()
    yield Workshop(tmp_path)
    _forget()
