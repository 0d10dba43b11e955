"""Loads the statements in `sql/`. Each starts with `-- name: ...` and takes `:named` parameters."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")


class Query(NamedTuple):
    text: str
    parameters: tuple[str, ...]


def _compile(text: str) -> Query:
    text = re.sub(r"--.*", "", text)
    names = tuple(dict.fromkeys(_PARAMETER.findall(text)))
    return Query(_PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", text), names)


QUERIES = {
    name: _compile(text)
    for file in (files(__package__) / "sql").iterdir()
    for name, text in re.findall(r"^-- name: (\w+)\n(.*?)(?=^-- name:|\Z)", file.read_text(), re.M | re.S)
}


def columns(names: str, rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """Turns rows into one array for each column, for a statement that unnests them."""
    arrays = zip(*rows, strict=True) if rows else [()] * len(names.split())
    return dict(zip(names.split(), arrays, strict=True))
