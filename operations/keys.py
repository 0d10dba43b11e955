"""Makes secrets."""

import base64
import secrets

from ..store.vault import new_key

__all__ = ["new_key", "new_webhook_secret"]


def new_webhook_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
