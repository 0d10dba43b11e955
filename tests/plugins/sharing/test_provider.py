"""The provider's settings, and what it signs."""

import json
import re
from datetime import timedelta

import pytest
import rfc8785
import yaml
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import structs

from tests.harness.sharing import ED25519, P256, SOURCE, exchange, loaded, opened_by_them, private_pem
from tocsin.runtime.egress import EgressPolicy
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import RESET
from tocsin.testing.samples import attempt, event, request
from tocsin_sharing.exports import digest_of
from tocsin_sharing.provider import ThreatSharing

AMBER = event("threat.ioc", labels={"tlp": "amber"}, key="k", data={"сеть": "198.51.100.0/24", "count": 2**64})
MANUAL = (SOURCE / "README.md").read_text()


def configured(settings):
    return loaded({"providers": {"p": settings}})[0]


@pytest.fixture
async def sharing(hooks):
    settings = exchange(hooks.url(""), north="amber", south="green")
    settings["subscribers"]["north"]["token"] = "for-north"
    config = configured(settings | {"key": [private_pem(ED25519), private_pem(P256)]})
    provider = ThreatSharing(config.providers["p"], EgressPolicy(config.egress))
    yield provider
    await provider.close()


async def test_each_attempt_has_the_same_canonical_payload_and_its_digest_is_kept_if_it_may_have_arrived(
    sharing, hooks
):
    answers, first = iter([503, RESET, 200]), request("north", about=AMBER)
    hooks.script = lambda _: next(answers)
    later = (structs.replace(first, now=first.now + timedelta(hours=n)) for n in range(3))
    outcomes = [await attempt(sharing, each) for each in later]
    [payload] = {opened_by_them(hook.body, ED25519, P256) for hook in hooks.hooks}
    assert [outcome.external_id for outcome in outcomes] == [None, digest_of(payload), digest_of(payload)]
    assert payload == rfc8785.dumps(
        {"sender": "acme-bank", "subscriber": "north", "delivery": first.id, "tlp": "TLP:AMBER"}
        | {"subject": "Subject", "body": "Body"}
        | {
            "event": {"tenant": "acme", "kind": "threat.ioc", "id": "evt-1", "time": "2027-01-01T03:00:00.000000Z"}
            | {"severity": "info", "status": "firing", "key": "k", "labels": {"tlp": "amber"}}
            | {"data": {"сеть": "198.51.100.0/24", "count": "18446744073709551616"}}
        }
    )
    sent = {(hook.path, hook.headers["authorization"], hook.headers["idempotency-key"]) for hook in hooks.hooks}
    assert sent == {("/north", "Bearer for-north", first.id)}


async def test_the_data_of_a_sensitive_kind_is_left_out(sharing):
    [part] = sharing.format(request("north", about=AMBER, sensitive=True)).parts
    assert "data" not in json.loads(part.text)["event"]


async def test_it_makes_the_routers_checks_again(sharing, hooks):
    refused = [
        request("south", about=AMBER),
        request("north"),
        request(hooks.url(), about=AMBER),
        request("north", about=AMBER, trusted=False),
    ]
    outcomes = [await attempt(sharing, each) for each in refused]
    assert [o.reason or o.result for o in outcomes] == ["no_clearance", "unmarked", *["invalid_recipient"] * 2]
    assert not hooks.hooks


def test_keys_are_read_as_they_are_saved(tmp_path):
    both = tmp_path / "keys.pem"
    both.write_text(private_pem(ED25519) + private_pem(P256), "utf-8-sig", newline="\r\n")
    one_line = private_pem(P256).replace("\n", r"\n")
    settings = configured(exchange(north="red") | {"key": ["", one_line], "key_file": str(both)}).providers["p"]
    assert [key.public_key() for key in settings.signing_keys] == [k.public_key() for k in (P256, ED25519, P256)]
    assert configured(exchange(north="red") | {"key": " "}).providers["p"].unconfigured == "it has no key or key_file"


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (exchange(north="pink"), "north.clearance: must be one of TLP:CLEAR"),
        (exchange("http://members.example", north="red"), "north.url: must be an https:// URL"),
        (exchange("https://members.example\\@other.example", north="red"), "north.url: must be an https:// URL"),
        (exchange() | {"subscribers": {"north": {"url": "https://a.example"}}}, "north.clearance: is required"),
        (exchange() | {"key": private_pem(ec.generate_private_key(ec.SECP384R1()))}, "must be an Ed25519 or P-256"),
        (exchange() | {"subscribers": {"north": {"tokn": "a-secret"}}}, "north.tokn: unknown key; did you mean"),
        (exchange() | {"key": "a-secret"}, "must be an Ed25519 or P-256"),
        (exchange() | {"key_file": "a-secret"}, "cannot be read"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(settings, problem):
    with pytest.raises(ConfigurationError, match=problem) as caught:
        configured(settings)
    assert not re.search("a-secret|members.example", str(caught.value))


async def test_the_manuals_examples_are_real(tmp_path, monkeypatch, sharing):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NORTH_BANK_TOKEN", "t")
    (tmp_path / "sharing.key").write_text(private_pem(ED25519))
    [config] = re.findall(r"```yaml\n(.*?)```", MANUAL, re.S)
    assert loaded(yaml.safe_load(config))[1] == []
    shown = json.loads(re.findall(r"```json\n(.*?)```", MANUAL, re.S)[-1])
    real = json.loads(sharing.format(request("north", about=AMBER)).parts[0].text)
    assert (shown.keys(), shown["event"].keys()) == (real.keys(), real["event"].keys() - {"key"})
