"""A sealed service, with everything that can connect pointed at a listener that is not on its list."""

from importlib import import_module

import jwt
import pytest

from tests.channels.cases.apns import KEY
from tests.harness.hooks import SECRET
from tests.harness.proxy import Tripwire
from tests.harness.waiting import eventually
from tocsin.channels.registry import PROVIDERS, provider_class
from tocsin.testing.samples import checked

CASES = {
    name: import_module(f"tests.channels.cases.{name}").CASE for name in PROVIDERS if name not in ("simulated", "inbox")
}
CAUSE = "egress is sealed, and the host is not in egress.allow_configured"


def pointed_at(wires):
    """A provider of every type, each with a rule of its name, and whatever else in a configuration has a far end."""
    providers, rules = {}, []
    for name, case in CASES.items():
        wire = wires[name]
        providers[name] = case.settings_at(wire.url) | ({"port": wire.port} if name == "smtp" else {})
        channel = provider_class(name).Settings.__dataclass_fields__["channels"].default[0].value
        action = {"channel": channel, "provider": name, "address": case.address.replace("{base}", wire.url)}
        rules.append({"name": name, "match": {"kind": name}, "notify": [action]})
    return {
        "providers": providers,
        "routing": {"approved": list(providers)},
        "api": {"oidc": {"issuer": wires["oidc"].url, "audience": "tocsin"}},
        "tracing": {"endpoint": wires["tracing"].url},
        "heartbeat": {"url": wires["heartbeat"].url, "every": "3s"},
        "tenants": {"acme": {"rules": rules}},
    }


@pytest.fixture
async def wires(serve):
    return {name: await serve(Tripwire()) for name in (*CASES, "oidc", "tracing", "heartbeat", "doctor", "event")}


def tripped(wires):
    return {name for name, wire in wires.items() if wire.connections}


async def set_everything_off(stack, service, wires):
    for name in CASES:
        await stack.publish(name, id=name)
    to = {"channel": "webhook", "address": wires["event"].url, "provider": "webhook"}
    await stack.publish("direct", id="event", to=[to], body="Hello")
    token = jwt.encode({"sub": "ada"}, KEY, "ES256")
    await service.request("GET", "/v1/deliveries", headers={"authorization": f"Bearer {token}"})


async def test_nothing_that_is_not_listed_sees_a_connection(stack, wires, mail):
    config = pointed_at(wires) | {"egress": {"sealed": True, "allow": ["localhost"]}}
    config["providers"]["listed"] = mail.settings(host="localhost")
    service = await stack.start(config)
    await set_everything_off(stack, service, wires)
    doctor = await stack.cli("doctor", "--config", stack.config, "--nats-monitor", wires["doctor"].url, "--json")
    to = {"channel": "email", "address": "ada@example.com"}
    await stack.publish("direct", id="page", severity="critical", to=[to], subject="Fire", body="Fire")

    refused = f"(SELECT DISTINCT provider FROM attempts WHERE detail LIKE '{CAUSE}%') AS refused"
    await stack.reaches(len([*CASES, "heartbeat"]), refused)
    for line in ("cannot export traces", "cannot ask the OIDC issuer"):
        assert (await eventually(lambda line=line: service.logged(line), line))[0]["cause"] == CAUSE
    assert f"monitoring port: {CAUSE}" in doctor.out
    assert f"preflight failed: auth_config_error, {CAUSE}" in doctor.out

    # An address that is refused fails. A provider's work goes to one that is listed, or else is kept.
    addresses = {"event", *(name for name in CASES if provider_class(name).many_hosts)}
    mails = {"page", "smtp", "ses", "resend", "mailgun"}
    await stack.reaches(len(addresses | mails), "deliveries WHERE tenant = 'acme' AND status IN ('failed', 'sent')")
    stories = {d.event_id: (d.status, d.reason) for d in await stack.deliveries(tenant="acme")}
    assert {id for id, story in stories.items() if story == ("failed", "egress_refused")} == addresses
    assert {id for id, story in stories.items() if story == ("sent", None)} == mails
    assert stories["pagerduty"] in (("retrying", "egress_refused"), ("sending", "egress_refused"))
    await stack.reaches(1, "circuits WHERE provider = 'pagerduty' AND reason = 'egress_refused'")
    assert tripped(wires) == set()


async def test_without_the_seal_each_of_them_does(stack, wires):
    """So the silence above is the policy's doing."""
    service = await stack.start(pointed_at(wires) | {"egress": {"allow": ["127.0.0.1"]}})
    await set_everything_off(stack, service, wires)
    await eventually(lambda: tripped(wires) == wires.keys() - {"doctor"}, "every listener to see a connection")


async def test_check_warns_of_each_one_beforehand(wires):
    config = pointed_at(wires)

    def warned(**egress):
        return [line for line in checked(config | {"egress": egress})[1] if "egress.allow" in line]

    assert warned() == warned(sealed=True, allow_configured="127.0.0.1") == []
    providers, rules = config.pop("providers"), config["tenants"]["acme"].pop("rules")
    del config["routing"]
    assert [line.split(": ")[1] for line in warned(sealed=True)] == ["api.oidc.issuer", "tracing.endpoint", "heartbeat"]
    for name, rule in zip(providers, rules, strict=True):
        config = {"providers": {name: providers[name]}, "routing": {"approved": name}}
        config["tenants"] = {"acme": {"rules": [rule]}}
        assert warned(sealed=True), name


def test_a_warning_names_a_host_that_the_file_leaves_to_a_default_but_no_address():
    topic = "arn:aws:sns:eu-west-2:123456789012:events"
    providers = {
        "ses": CASES["ses"].settings | {"base_url": None, "topic_arn": topic},
        "mailgun": CASES["mailgun"].settings | {"base_url": None, "region": "eu"},
        "pager": {"type": "pagerduty"},
        "off": {"type": "pagerduty", "enabled": False},
        "hooks": {"type": "webhook", "secret": SECRET},
    }
    tenants = {"acme": {"destinations": {"crm": {"channel": "webhook", "address": "https://private.example/"}}}}
    egress = {"sealed": True, "allow": ["api.eu.mailgun.net", "10.0.0.0/8"]}
    _, warnings = checked({"providers": providers, "tenants": tenants, "egress": egress})
    assert {line.split(": ", 1)[1].partition(" is in neither")[0] for line in warnings} == {
        "providers.ses.base_url: email.eu-west-1.amazonaws.com",
        "providers.ses.sns_base_url: sns.eu-west-2.amazonaws.com",
        "providers.pager.base_url: events.pagerduty.com",
        "tenants.acme.destinations.crm.address: its host",
    }
    assert all(line.endswith("unless it resolves into a range that is") for line in warnings)
