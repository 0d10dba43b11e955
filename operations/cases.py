"""Runs a team's own cases against a configuration file. It needs no server, and no secret."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..domain.catalogue import Catalogue
from ..domain.rehearsal.cases import failures_of
from ..domain.rosters import Roster
from ..schema.bare_config import bare_catalogue
from ..schema.cases import CaseReport, CasesFile
from ..schema.config_file import read_file
from ..schema.errors import ConfigurationError
from .checking import SETTINGS_CLASSES

_PATTERNS = ("*.test.yaml", "*.test.yml")
_IF_UNSET = " A file of cases can have an `environment`."


def run_cases(
    config: Path, paths: Sequence[Path], tenant: str | None, environment: Mapping[str, str]
) -> list[CaseReport]:
    """Raises ConfigurationError before any case has run."""
    content, cases = read_file(config), []
    catalogues: dict[frozenset[tuple[str, str]], Catalogue] = {}
    for path in dict.fromkeys(_files(paths)):
        file = CasesFile(str(path), read_file(path, is_config=False))
        if (own := frozenset(file.environment.items())) not in catalogues:
            catalogues[own] = bare_catalogue(
                str(config), content, {**environment, **dict(own)}, SETTINGS_CLASSES, _IF_UNSET, _roster_of
            )
        cases += [(str(path), catalogues[own], case) for case in file.cases(catalogues[own], tenant)]
    results = ((name, case, failures_of(catalogue, case)) for name, catalogue, case in cases)
    return [CaseReport(name, case.line, case.name, not failures, failures) for name, case, failures in results]


def _roster_of(plugins: Any, name: str, settings: dict[str, Any]) -> Roster | str:
    from ..channels.plugins.configuring import roster_as_written  # slow to import

    return roster_as_written(plugins, name, settings)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        found = sorted(file for pattern in _PATTERNS for file in path.rglob(pattern)) if path.is_dir() else [path]
        if not found:
            raise ConfigurationError(f"{path}: the folder has no file called {_PATTERNS[0]}")
        yield from found
