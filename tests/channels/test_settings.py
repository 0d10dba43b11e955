"""Settings as people write them."""

from dataclasses import fields

import pytest

from tocsin.channels.registry import PROVIDERS, provider_class
from tocsin.schema.config import ProviderSettings
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import checked

SHARED = {field.name for field in fields(ProviderSettings)}
LAYOUT = {"headers", "body", "method", "query", "form", "json", "code", "message_id", "results", "per_number"}
LAYOUT |= {"reply_fields"}


def settings(**given):
    return checked({"providers": {"p": given}})[0].providers["p"]


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "webhook"])
def test_a_variable_that_is_not_set_is_as_if_its_key_were_left_out(name, monkeypatch):
    monkeypatch.delenv("NOT_SET", raising=False)
    own = {field.name for field in fields(provider_class(name).Settings)} - SHARED - LAYOUT
    assert settings(type=name, **dict.fromkeys(own, "${NOT_SET:-}")) == settings(type=name)


@pytest.mark.parametrize("name", ["smtp", "ntfy", "sms_gateway"])
def test_a_password_may_hold_anything_but_the_end_of_its_files_line(name):
    assert settings(type=name, username="ada", password=" pä ss \r\n").password.get_secret_value() == " pä ss "


@pytest.mark.parametrize("host", ["smtp..example.com", ".example.com", "a" * 64 + ".com", "example.com:25"])
def test_an_smtp_host_that_cannot_be_looked_up_is_refused(host):
    with pytest.raises(ConfigurationError, match="must be a host name"):
        settings(type="smtp", host=host)


def test_a_sender_with_a_comma_is_shown_how_to_write_it():
    with pytest.raises(ConfigurationError, match="a name with a comma"):
        settings(type="resend", sender="Acme, Inc. <a@example.com>")
    assert settings(type="resend", api_key="k", sender='"Acme, Inc." <a@example.com>').unconfigured is None
