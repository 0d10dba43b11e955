from tests.harness.hooks import SECRET
from tocsin.testing import Case, Reply

KEY = "re_a_secret_key"


def error(status, name, message="Refused."):
    return Reply(status, {"statusCode": status, "name": name, "message": message})


CASE = Case(
    settings={
        "type": "resend",
        "base_url": "{base}",
        "sender": "alerts@example.com",
        "api_key": KEY,
        "callback_secret": SECRET,
    },
    address="ada@example.com",
    secrets=[KEY, SECRET],
    accepted=Reply(200, {"id": "49a3999c-0ce1-4ea6-ab68-afcd6dc2e794"}),
    external_id="49a3999c-0ce1-4ea6-ab68-afcd6dc2e794",
    answers=[
        (error(400, "validation_error", "API key is invalid"), "auth_config_error"),
        (error(401, "validation_error", "API key is invalid"), "auth_config_error"),
        (error(403, "invalid_api_key"), "auth_config_error"),
        (error(403, "validation_error", "The example.com domain is not verified."), "auth_config_error"),
        (error(422, "invalid_from_address"), "auth_config_error"),
        (error(422, "validation_error", "Invalid `to` field."), "invalid_recipient"),
        (error(422, "invalid_attachment"), "permanent"),
        (error(400, "validation_error"), "permanent"),
        (error(409, "invalid_idempotent_request"), "unknown_after_write"),
        (error(409, "concurrent_idempotent_requests"), "transient"),
        (error(429, "rate_limit_exceeded"), "throttled"),
        (error(429, "daily_quota_exceeded"), "throttled"),
        (error(500, "application_error"), "transient"),
    ],
    shown=lambda hook: f"{hook.json['subject']}\n{hook.json['text']}",
    limit=None,
    verdict_in_body=True,
    preflight=Reply(200, {"object": "list", "data": []}),
)
