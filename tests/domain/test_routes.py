"""Which provider carries a delivery, and what is refused when the configuration is saved."""

from datetime import timedelta

import pytest

from tests.harness.hooks import SECRET
from tocsin.domain.addresses import Channel
from tocsin.domain.causes import Release, Stall
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Addressee, Lane, Status
from tocsin.domain.failover import Waiting
from tocsin.domain.routes import routes_of
from tocsin.domain.state import State
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

SMTP = {"type": "smtp", "host": "mail.test", "sender": "alerts@example.com"}
SMS = {"type": "turbosms", "token": "t", "sender": "Acme"}
SLACK = {"type": "slack", "token": "t"}
TELEGRAM = {"type": "telegram", "token": "1:a"}
HOOKS = {"type": "webhook", "secret": SECRET}
MAILERS = dict.fromkeys(("any", "default", "tenants", "scopes"), SMTP)
PREFERRING = {"providers": {"email": "tenants"}, "scopes": {"clinic": {"providers": {"email": "scopes"}}}}
LATER = NOW + timedelta(minutes=1)


def catalogue(providers, acme=None, **deployment):
    return checked({"providers": providers, "tenants": {"acme": acme or {}}, **deployment})[0].catalogue()


def planned(catalogue, channel="email", address="ada@example.com", **fields):
    [delivery] = decide(
        catalogue, State(), event(to={"channel": channel, "address": address}, **fields), NOW
    ).deliveries
    return delivery


def problem(*arguments, **deployment):
    with pytest.raises(ConfigurationError) as caught:
        catalogue(*arguments, **deployment)
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "scope", "expected"),
    [
        ({}, "clinic", "scopes"),
        ({}, "elsewhere", "tenants"),
        ({"scopes": {"enabled": False}}, "clinic", "tenants"),
        ({"scopes": {"sender": "example.com"}, "tenants": {"username": "u"}}, "clinic", "default"),
        ({"tenants": {"sender": ""}, "default": {"enabled": False}}, None, "any"),
    ],
)
def test_the_first_usable_of_scope_tenant_default_and_any(changes, scope, expected):
    providers = {name: SMTP | changes.get(name, {}) for name in MAILERS}
    routes = catalogue(providers, PREFERRING, routing={"defaults": {"email": "default"}})
    assert planned(routes, scope=scope).provider == expected


def test_sms_goes_by_the_longest_prefix_and_a_provider_for_one_country_is_no_default():
    prefixes = {"+380": "ukraine", "380 67": "kyivstar"}
    routes = catalogue(dict.fromkeys(("ukraine", "kyivstar", "world"), SMS), routing={"sms_prefixes": prefixes})
    numbers = ("+380 50 123 4567", "00380671234567", "+6581234567")
    assert [planned(routes, "sms", number).provider for number in numbers] == ["ukraine", "kyivstar", "world"]


def test_residency_filters_every_step_and_the_simulator_and_then_it_fails_loudly():
    providers = MAILERS | {"sim": {"type": "simulated"}, "texts": SMS}
    assert planned(catalogue(providers, PREFERRING, residency={"providers": "any"}), scope="clinic").provider == "any"
    nothing_left = catalogue(providers, PREFERRING, residency={"providers": ["texts"]})
    for delivery in (planned(nothing_left), planned(nothing_left, "chat")):
        assert (delivery.status, delivery.reason, delivery.provider) == ("failed", "no_provider", None)
        assert "is not in residency.providers" in delivery.detail


def test_the_simulator_never_covers_for_a_real_provider_that_cannot_be_used():
    delivery = planned(catalogue({"sim": {"type": "simulated"}, "mail": {"type": "resend", "sender": "a@x.org"}}))
    assert delivery.detail == "no email provider can be used: mail is unconfigured (it has no api_key)"


def test_cloud_credentials_in_the_environment_enable_nothing(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.setenv(name, "eu-west-1")
    for providers in ({}, {"aws": {"type": "sns"}}):
        assert planned(catalogue(providers), "sms", "+6581234567").reason == "no_provider"


@pytest.mark.parametrize(
    ("address", "allowed"),
    [
        ("https://hooks.example.eu/a", True),
        ("HTTPS://user@A.Corp.EU:8443", True),
        ("https://example.com/hooks.example.eu", False),
        ("https://hooks.example.eu@example.com/", False),
        ("https://example.com\\@hooks.example.eu/", False),
        ("https://notcorp.eu/", False),
    ],
)
@pytest.mark.parametrize("channel", ["webhook", "chat"])
def test_residency_limits_hosts(channel, address, allowed):
    routes = catalogue({"h": HOOKS, "t": {"type": "teams"}}, residency={"hosts": ["hooks.example.eu", "*.corp.eu"]})
    assert planned(routes, channel, address).reason == (None if allowed else "outside_residency")


def test_some_messengers_stay_off_until_they_are_approved():
    assert "not in routing.approved" in planned(catalogue({"bot": TELEGRAM}), "chat", "42").detail
    for approved in ("telegram", "bot"):
        assert planned(catalogue({"bot": TELEGRAM}, routing={"approved": approved}), "chat", "42").provider == "bot"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("#ops", "ours"),
        ("slack:C123", "ours"),
        ("telegram:42", "bot"),
        ("https://discord.com/api/webhooks/1/a", "games"),
        ("42", None),
        ("viber:abc", None),
        ("theirs:#ops", None),  # an event cannot pick an account
    ],
)
def test_a_chat_address_goes_only_to_its_own_service(address, expected):
    providers = {"theirs": SLACK, "ours": SLACK, "bot": TELEGRAM, "games": {"type": "discord"}}
    providers["theirs"] = SLACK | {"tenants": "globex"}
    config = {"providers": providers, "routing": {"approved": "bot"}, "tenants": {"acme": {}, "globex": {}}}
    assert planned(checked(config)[0].catalogue(), "chat", address).provider == expected


def test_a_chat_room_never_falls_through_to_another_workspace_unless_they_are_listed_together():
    providers = {"theirs": SLACK, "ours": SLACK | {"enabled": False}}
    assert planned(catalogue(providers, {"providers": {"chat": "ours"}}), "chat", "#ops").reason == "no_provider"
    assert (
        planned(catalogue(providers, {"providers": {"chat": ["ours", "theirs"]}}), "chat", "#ops").provider == "theirs"
    )


def test_the_first_account_gives_way_if_it_is_switched_off_but_not_if_it_lost_its_secret():
    for change, expected in (({"enabled": False}, "next"), ({"token": ""}, None)):
        assert planned(catalogue({"first": SLACK | change, "next": SLACK}), "chat", "#ops").provider == expected


def test_the_simulator_takes_neither_a_failover_nor_another_services_address():
    providers = {"sim": {"type": "simulated"}, "mail": SMTP, "slack": SLACK}
    routes = catalogue(providers, {"providers": {"email": "mail"}}, routing={"defaults": {"email": "sim"}})
    assert routes_of(routes).route("acme", None, Channel.EMAIL, Addressee("a@x.org")).usable == ("mail",)
    assert planned(routes, "chat", "telegram:1").reason == "no_provider"


def test_one_room_name_in_two_workspaces_is_two_deliveries():
    notify = [{"channel": "chat", "address": "#ops", "provider": "a"}, {"channel": "chat", "address": "b:#ops"}]
    routes = catalogue({"a": SLACK, "b": SLACK}, {"rules": {"name": "r", "notify": notify}})
    assert [delivery.provider for delivery in decide(routes, State(), event(), NOW).deliveries] == ["a", "b"]


@pytest.mark.parametrize(
    ("spelling", "region", "expected"),
    [
        ("+6581234567", None, "+6581234567"),
        ("0491570156", "au", "+61491570156"),
        ("+44 (0)7700 900-123", "US", "+447700900123"),
        ("\u202a+44\xa07700\u2011900123\u202c", None, "+447700900123"),  # as copied from a phone's contacts
        ("380671234567", "UA", "+380671234567"),
        ("0491570156", None, None),
        ("+44 7700 900123, +44 7700 900124", None, None),
        ("+44 20 7946 0000 x12", None, None),
        ("+44 77", None, None),
        ("253-0000", "US", None),
    ],
)
def test_phone_numbers_have_one_spelling(spelling, region, expected):
    delivery = planned(catalogue({"texts": SMS}, {"region": region}), "sms", spelling)
    assert (delivery.endpoint, delivery.reason) == (expected, None) if expected else delivery.status is Status.FAILED


@pytest.mark.parametrize(
    ("acme", "deployment", "cause"),
    [
        ({"providers": {"email": "mial"}}, {}, "no email provider is called 'mial'; did you mean 'mail'?"),
        ({"scopes": {"a": {"providers": {"sms": "mail"}}}}, {}, "scopes.a.providers.sms: no sms provider is called"),
        ({}, {"routing": {"defaults": {"email": "gone"}}}, "routing.defaults.email: no email provider"),
        ({}, {"routing": {"sms_prefixes": {"+1": "mail"}}}, "no sms provider is called 'mail'"),
        ({}, {"routing": {"sms_prefixes": {"UA": "mail"}}}, "such as +380"),
        ({}, {"routing": {"approved": "telegran"}}, "did you mean 'telegram'?"),
        ({}, {"residency": {"providers": "mial"}}, "did you mean 'mail'?"),
        ({}, {"residency": {"providers": []}}, "an empty list would allow nothing"),
        ({}, {"residency": {"hosts": None}}, "an empty list would allow nothing"),
        ({}, {"residency": {"hosts": "https://example.eu"}}, "must be a host alone"),
        ({"people": {"ada": {"phone": "0491570156"}}}, {}, "phone: a phone number needs a + and its country code"),
        ({"people": {"ada": {"chat": "slak:#ops"}}}, {}, "did you mean 'slack'?"),
        ({"region": "UK"}, {}, "two-letter code"),
    ],
)
def test_a_mistake_is_refused_when_it_is_saved(acme, deployment, cause):
    assert cause in problem({"mail": SMTP, "chat": SLACK}, acme, **deployment)


def move_of(cause, providers=None, residency=None, **changes):
    routes = catalogue(providers or dict.fromkeys("abc", SMTP), residency=residency)
    fields = {"channel": Channel.EMAIL, "lane": Lane.NORMAL, "provider": "a", "status": Status.RETRYING, "due_at": NOW}
    waiting = Waiting(tenant="acme", scope=None, addressee=Addressee("ada@example.com"), **fields | changes)
    return decide(routes, State(waiting={b"d": waiting}), cause([b"d", b"gone"]), NOW).moves.get(b"d")


def moved(cause, **changes):
    move = move_of(cause, **changes)
    return move and (move.provider, move.transition.status, move.transition.due_at)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tried": {"a"}, "due_at": LATER}, ("b", "retrying", NOW)),
        ({"faults": {"a": LATER, "b": LATER}}, ("c", "retrying", NOW)),
        ({"residency": {"providers": ["a", "c"]}}, ("c", "retrying", NOW)),
        ({"residency": {"providers": "a"}}, None),
        ({"tried": set("abc"), "provider": "b"}, ("c", "retrying", None)),  # it keeps its backoff
        ({"tried": set("abc"), "provider": "c"}, ("a", "retrying", None)),
        ({"faults": dict.fromkeys("abc", LATER)}, None),
        ({"faults": {"a": LATER, "b": LATER, "c": NOW}}, ("c", "retrying", None)),
        ({"providers": {"a": SMTP, "sim": {"type": "simulated"}}}, None),
        ({"status": Status.SENDING}, None),
        ({"in_doubt": {"a"}}, None),
        ({"out_of_turn": True}, None),
        (
            {"in_doubt": {"a"}, "provider": "b", "providers": {"a": SMTP | {"on_unknown": "resend"}, "b": SMTP}},
            ("a", "retrying", NOW),
        ),
        ({"in_doubt": {"a"}, "lane": Lane.PAGE}, ("b", "retrying", NOW)),
        ({"in_doubt": {"a"}, "providers": {"a": SMTP | {"on_unknown": "resend"}, "b": SMTP}}, ("b", "retrying", NOW)),
        ({"in_doubt": {"a"}, "lane": Lane.PAGE, "providers": {"a": SMTP | {"on_unknown": "hold"}, "b": SMTP}}, None),
    ],
)
def test_where_a_stalled_delivery_goes(changes, expected):
    assert moved(Stall, **changes) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"provider": "gone"}, ("a", "queued")),
        ({"provider": "gone", "channel": Channel.SMS}, ("gone", "failed")),
        ({"residency": {"providers": "c"}}, ("c", "queued")),
        ({"expires_at": NOW}, ("a", "expired")),
        ({"expires_at": NOW, "in_doubt": {"a"}}, ("a", "unknown")),
        ({"provider": "gone", "in_doubt": {"a"}}, ("gone", "unknown")),
        ({"provider": "gone", "status": Status.SENDING}, ("gone", "unknown")),
        ({"provider": "gone", "status": Status.SENDING, "lane": Lane.PAGE}, ("a", "sending")),
    ],
)
def test_one_that_waited_is_decided_by_the_catalogue_of_its_own_time(changes, expected):
    assert moved(Release, **changes)[:2] == expected


def test_one_that_expires_behind_bad_credentials_keeps_that_reason_and_so_can_be_retried():
    assert move_of(Release, expires_at=NOW, waits_on="auth_config_error").transition.reason == "auth_config_error"
    assert move_of(Release, expires_at=NOW, waits_on="egress_refused").transition.reason == "egress_refused"
