"""Every type of provider, by the name that the configuration uses."""

from typing import Any

from .email.smtp import Smtp
from .provider import Provider
from .simulated import Simulated
from .webhook.standard import Webhook

PROVIDERS: dict[str, type[Provider[Any, Any]]] = {"smtp": Smtp, "webhook": Webhook, "simulated": Simulated}
