"""Reads the folder of a bundle: each file once, within limits, and through no link."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ...schema.plugins import Ground, Manifest, Rejection

MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"

MAX_ENTRIES = 1000  # files and folders
MAX_BYTES = 16 * 1024 * 1024
MAX_MANIFEST_BYTES = 256 * 1024

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
_LITTER = re.compile(r"__pycache__|__MACOSX|\.DS_Store|\._.*|Thumbs\.db|lost\+found", re.S)


def is_litter(name: str) -> bool:
    """Tools leave it behind. It is never read, so it can do no harm."""
    return bool(_LITTER.fullmatch(name))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or is_litter(name)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def snapshot_of(folder: Path) -> Path:
    """Kubernetes makes a volume of links into `..data`, which it swaps as a whole. The real files are there."""
    return Path(os.path.realpath(data)) if os.path.islink(data := folder / "..data") else folder  # noqa: PTH114


def read_manifest(folder: Path) -> tuple[Manifest, bytes]:
    if os.path.isfile(folder):  # noqa: PTH113 (never raises)
        raise Rejection(Ground.BAD_LAYOUT, "it is a file, and a bundle is a folder; an archive must be unpacked first")
    content = read_file(folder, MANIFEST, MAX_MANIFEST_BYTES)
    return decode_manifest(content), content


def decode_manifest(content: bytes) -> Manifest:
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Rejection(Ground.BAD_MANIFEST, f"{MANIFEST}: {error}") from None
    for path in manifest.files:
        if not path.startswith(f"{manifest.package}/") or not all(map(_NAME.fullmatch, path.split("/"))):
            raise Rejection(Ground.BAD_MANIFEST, f"{_quoted(path)} is not a plain path in {manifest.package}/")
    for target in (*manifest.providers.values(), *manifest.commands.values()):
        path = target.partition(":")[0].replace(".", "/")
        if not {f"{path}.py", f"{path}/__init__.py"} & manifest.files.keys():
            raise Rejection(Ground.BAD_MANIFEST, f"the module of {target} is not among its files")
    return manifest


def verified_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    """Exactly those of the manifest. No path is opened on the manifest's word: each was found in the folder."""
    present = set(paths_in(folder, "", is_litter)) - {MANIFEST, SIGNATURE}
    if extra := present - manifest.files.keys():
        raise Rejection(Ground.FILE_MISMATCH, f"{_quoted(min(extra))} is not in the manifest")
    if missing := manifest.files.keys() - present:
        raise Rejection(Ground.FILE_MISMATCH, f"{_quoted(min(missing))} is missing")
    files = read_files(folder, sorted(present))
    for path, content in files.items():
        if sha256(content) != manifest.files[path]:
            raise Rejection(Ground.FILE_MISMATCH, f"{_quoted(path)} does not have the SHA-256 in the manifest")
    return files


def paths_in(folder: Path, start: str, ignores: Callable[[str], bool], beside: int = 0) -> Iterator[str]:
    """Of all that is no folder, beneath `start`, which is empty or ends with a slash. `beside` more count too."""
    waiting, count = [start], beside
    while waiting:
        with _reading(prefix := waiting.pop()), os.scandir(folder / prefix) as entries:
            for entry in entries:
                if (count := count + 1) > MAX_ENTRIES:
                    raise Rejection(Ground.TOO_LARGE, f"it has more than {MAX_ENTRIES} files and folders")
                if ignores(entry.name):
                    continue
                if entry.is_symlink():
                    raise Rejection(Ground.BAD_LAYOUT, f"{_quoted(prefix + entry.name)} is a link")
                if entry.is_dir():
                    waiting.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name


def read_files(folder: Path, paths: list[str]) -> dict[str, bytes]:
    files, room = {}, MAX_BYTES
    for path in paths:
        files[path] = read_file(folder, path, room, f"its files come to more than {MAX_BYTES >> 20} MiB")
        room -= len(files[path])
    return files


def read_file(folder: Path, path: str, limit: int, excess: str | None = None) -> bytes:
    with _reading(path):
        if not stat.S_ISREG((folder / path).lstat().st_mode):
            raise Rejection(Ground.BAD_LAYOUT, f"{_quoted(path)} is not a regular file")
        # The flags are for one that is swapped for a link or a pipe just now.
        with os.fdopen(os.open(folder / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(limit + 1) or b""
    if len(content) > limit:
        raise Rejection(Ground.TOO_LARGE, excess or f"{path} is larger than {limit >> 10} KiB")
    return content


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejection(Ground.BAD_LAYOUT, f"{_quoted(path or '.')}: {error.strerror}") from None


def _quoted(path: str) -> str:
    return ascii(path[:200])
