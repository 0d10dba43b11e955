"""Reads the catalogue out of a configuration file, and only compares the rest with what is running.

The rest is never validated or expanded here. It names secrets and files that belong to the service's own machine.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from ..domain import review
from ..domain.catalogue import Catalogue
from ..domain.items import Deployment
from ..domain.on_call.review import gaps
from ..domain.problems import Problem
from .config import Config
from .config_file import CATALOGUE, DEPLOYMENT, MAX_FILE_BYTES, deployment_as_written
from .errors import ConfigurationError
from .validation import Rejected, error_in, first_of, located, validate
from .yaml_file import YamlError, read_yaml


class CatalogueFile:
    """Raises ConfigurationError, with the file's name, the line and the cause."""

    def __init__(self, name: str, content: bytes, environment: Mapping[str, str]) -> None:
        if len(content) > MAX_FILE_BYTES:
            raise ConfigurationError(f"{name}: the file is larger than {MAX_FILE_BYTES >> 20} MiB")
        self._name = name
        try:
            self._document = read_yaml(content, environment, only_in=CATALOGUE)
            if not isinstance(self._document.value, dict):
                raise YamlError(1, "the file must be a mapping, with keys such as providers and tenants")
        except YamlError as error:
            raise ConfigurationError(f"{name}:{error.line}: {error.cause}") from None

    def deployment_as_written(self) -> dict[str, bytes]:
        return deployment_as_written(self._document)

    def catalogue(
        self, running: Catalogue, deployment: Deployment, provider_types: Collection[str]
    ) -> tuple[Catalogue, list[str]]:
        """The running one with this file's tenants and templates, and any warnings."""
        catalogue = self._laid_over(running, self._document.value)
        if problems := first_of(
            chain(review.errors(catalogue, provider_types), _orphaned_sources(catalogue, deployment))
        ):
            raise self.refusal(problems)
        doubts = [*review.warnings(catalogue), *gaps(catalogue, datetime.now(UTC))]
        return catalogue, located(self._name, self._document, doubts)

    def catalogue_of(self, tenant: str, running: Catalogue, provider_types: Collection[str]) -> Catalogue:
        """With that tenant alone. No message names another tenant, or a provider that this one may not use."""
        tenants = self._document.value.get("tenants")
        if not isinstance(tenants, dict) or tenant not in tenants:
            raise self.refusal([Problem(("tenants",), f"the file does not have the tenant {tenant}")])
        own = {name: a for name, a in running.providers.items() if a.tenants is None or tenant in a.tenants}
        parts = self._document.value | {"tenants": {tenant: tenants[tenant]}}
        catalogue = self._laid_over(replace(running, providers=own), parts)
        if problems := first_of(
            each for each in review.errors(catalogue, provider_types) if each.place[0] in CATALOGUE
        ):
            raise self.refusal(problems)
        return catalogue

    def _laid_over(self, running: Catalogue, parts: dict[str, Any]) -> Catalogue:
        own = {key: part for key, part in parts.items() if key not in DEPLOYMENT and not key.startswith("x-")}
        try:
            config = validate(Config, own, ())
        except Rejected as rejected:
            raise self.refusal(rejected.problems) from None
        return replace(running, tenants=config.tenants, templates=config.templates)

    def refusal(self, problems: list[Problem]) -> ConfigurationError:
        return error_in(self._name, self._document, problems)


def _orphaned_sources(catalogue: Catalogue, deployment: Deployment) -> Iterator[Problem]:
    for source, tenant in deployment.source_tenants.items():
        if tenant not in catalogue.tenants:
            yield Problem(("sources", source, "tenant"), f"unknown tenant {tenant!r}")
