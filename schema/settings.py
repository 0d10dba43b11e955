"""Where the servers are, and the keys: the `TOCSIN_*` environment variables."""

from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import ConfigurationError

_HINTS = {
    "keys": "`tocsin keygen` prints a value for it",
    "nats_url": "set it, as in nats://127.0.0.1:4222, or start `tocsin run --embedded DIR`",
    "database_url": "set it, as in postgresql://tocsin@127.0.0.1/tocsin, or start `tocsin run --embedded DIR`",
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TOCSIN_", env_ignore_empty=True)

    nats_url: SecretStr | None = None
    database_url: SecretStr | None = None
    keys: SecretStr | None = None
    clock_file: Path | None = None

    def require(self, name: str) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise ConfigurationError(f"TOCSIN_{name.upper()} is not set: {_HINTS[name]}")
        return value.get_secret_value().strip()
