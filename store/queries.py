"""Loads the statements in `sql/`. Each starts with `-- name: ...` and takes `:named` parameters.

What several share starts with `-- part: ...`, and is used as `@its_name()`, or as `@its_name(some_rows)` if it reads
from `@rows`.
"""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

# Each starts with a fixed character, which is many times quicker to search for, and every command waits for this.
_HEADING = re.compile(r"\n-- (name|part): (\w+)\n")
_COMMENT = re.compile(r"--.*")
_PARAMETER = re.compile(r":(?<![:\w]:)([a-z_]+)")
_PART = re.compile(r"@(\w+)\((\w*)\)")


class Query(NamedTuple):
    text: str
    parameters: tuple[str, ...]


def _texts() -> dict[str, dict[str, str]]:
    """By sort and name."""
    texts: dict[str, dict[str, str]] = {"name": {}, "part": {}}
    for file in (files(__package__) / "sql").iterdir():
        _, *pieces = _HEADING.split("\n" + file.read_text("utf-8"))
        for sort, name, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            texts[sort][name] = _COMMENT.sub("", text)
    return texts


def _compile(text: str) -> Query:
    text = _PART.sub(lambda use: _TEXTS["part"][use[1]].replace("@rows", use[2]), text)
    names = tuple(dict.fromkeys(_PARAMETER.findall(text)))
    return Query(_PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", text), names)


_TEXTS = _texts()
QUERIES = {name: _compile(text) for name, text in _TEXTS["name"].items()}


def columns(names: str, rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """Turns rows into one array for each column, for a statement that unnests them."""
    arrays = zip(*rows, strict=True) if rows else [()] * len(names.split())
    return dict(zip(names.split(), arrays, strict=True))
