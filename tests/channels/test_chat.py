"""What the chat providers ask of their far ends, and make of the answers."""

import pickle

import pytest

from tests.channels.cases import signal, slack, telegram, viber
from tocsin.domain.deliveries import Lane
from tocsin.domain.outcomes import Blame
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import attempt, checked, event, preflight, request

BY_URL = ["slack_webhook", "teams", "discord"]
KEY, THREAD, NEW = "f" * 32, "1503430000.000100", slack.CASE.external_id
GROUP = "group." + "Q" * 59 + "="


@pytest.fixture
def chat(far_end, provider):
    """A far end that gives these answers in turn and then accepts, with a provider to `send` to it."""

    async def start(name, *answers):
        far, waiting = await far_end(name), list(answers)
        far.receiver.script = lambda _: waiting.pop(0) if waiting else far.case.accepted
        far.provider, far.got = provider(far.settings), far.receiver.hooks
        far.send = lambda address=None, **more: attempt(far.provider, request(address or far.address, **more))
        return far

    return start


def settings(**given):
    return checked({"providers": {"p": given}})[0].providers["p"]


@pytest.mark.parametrize("name", ["slack", *BY_URL, "telegram", "viber", "signal"])
def test_settings_say_what_needs_approval_and_what_has_threads(name):
    bare = settings(type=name)
    assert (bare.needs_approval, bare.threads) == (name in ("telegram", "viber", "signal"), name == "slack")
    assert (bare.unconfigured is None) == (name in BY_URL)
    assert pickle.loads(pickle.dumps(bare)) == bare


def test_settings_are_taken_as_they_are_pasted():
    assert settings(type="telegram", token=" bot12:a-b \n").token.get_secret_value() == "12:a-b"
    spaced = settings(type="signal", sender="+44 7700 900-001")
    assert (spaced.sender, spaced.unconfigured) == ("+447700900001", "it has no base_url")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"type": "telegram", "token": "12:secret/../x"}, "BotFather"),
        ({"type": "signal", "sender": "07700 900001"}, "country code"),
        ({"type": "viber", "sender": "n" * 29}, "28"),
    ],
)
def test_a_malformed_setting_is_refused(given, cause):
    with pytest.raises(ConfigurationError, match=cause) as refusal:
        settings(**given)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("slack", "C012,C034"),
        ("slack", "https://hooks.example/services/x"),
        ("telegram", "+447700900123"),
        ("viber", "+447700900123"),
        ("signal", "--attachment=notes.01"),
        ("signal", "+447700900123,+447700900124"),
        ("signal", "group.short"),
        *((name, "#alerts") for name in BY_URL),
    ],
)
async def test_an_address_of_the_wrong_kind_is_refused_unsent(chat, name, address):
    far = await chat(name)
    assert ((await far.send(address)).result, len(far.got)) == ("invalid_recipient", 0)


@pytest.mark.parametrize("name", BY_URL)
async def test_a_url_from_an_event_is_held_to_the_egress_policy(chat, name):
    far = await chat(name)
    assert ((await far.send(trusted=False)).reason, len(far.got)) == ("egress_refused", 0)


@pytest.mark.parametrize("name", ["slack_webhook", "teams"])
async def test_a_url_is_used_as_it_was_issued(chat, name):
    far = await chat(name)
    await far.send()
    assert far.receiver.url(far.got[0].path) == far.address


@pytest.mark.parametrize(
    ("name", "answer", "pauses_everyone"),
    [
        *((name, Reply(status), False) for name in BY_URL for status in (401, 429)),
        ("slack_webhook", Reply(404, "no_service"), False),
        ("slack", Reply(429), False),
        ("slack", slack.refused("not_in_channel"), False),
        ("slack", slack.refused("token_revoked"), True),
        ("telegram", telegram.refused(429, "Too Many Requests", retry_after=7), False),
        ("telegram", telegram.refused(401, "Unauthorized"), True),
        ("viber", viber.refused(12, "tooManyRequests"), False),
        ("viber", viber.refused(2, "invalidAuthToken"), True),
        ("signal", signal.failed("IDENTITY_FAILURE"), False),
        ("signal", signal.failed("RATE_LIMIT_FAILURE"), True),
    ],
)
async def test_trouble_with_one_chat_does_not_pause_the_others(chat, name, answer, pauses_everyone):
    outcome = await (await chat(name, answer)).send()
    assert outcome.result in ("throttled", "auth_config_error")
    assert (outcome.blame is Blame.DESTINATION) == pauses_everyone


@pytest.mark.parametrize(
    ("name", "answer", "gone"),
    [
        ("discord", Reply(404, {"code": 10015}), True),
        ("discord", Reply(404, "<html>"), False),
        ("telegram", telegram.refused(403, "Forbidden: user is deactivated"), True),
        ("telegram", telegram.refused(403, "Forbidden: bot was blocked by the user"), False),
        ("slack", slack.refused("is_archived"), False),
    ],
)
async def test_an_address_is_retired_only_if_it_cannot_come_back(chat, name, answer, gone):
    assert (await (await chat(name, answer)).send()).gone == gone


@pytest.mark.parametrize(
    ("name", "answer", "wait"),
    [
        ("discord", Reply(429, {"retry_after": 0.376}, {"Retry-After": "1"}), 0.376),
        ("discord", Reply(429, {"retry_after": "nan"}, {"Retry-After": "1"}), 1),
        ("telegram", telegram.refused(429, "Too Many Requests", retry_after=7), 7),
    ],
)
async def test_a_wait_in_the_body_is_passed_on(chat, name, answer, wait):
    assert (await (await chat(name, answer)).send()).retry_after == wait


@pytest.mark.parametrize(
    ("name", "answer"),
    [("slack", slack.refused("invalid_auth")), ("viber", viber.refused(2, "")), ("signal", Reply(200, ["+15550100"]))],
)
async def test_a_preflight_can_fail_inside_a_200(chat, name, answer):
    assert (await preflight((await chat(name, answer)).provider)).result == "auth_config_error"


async def test_the_request_to_slack(chat):
    far = await chat("slack")
    await far.send("#alerts")
    [got] = far.got
    assert (got.path, got.headers["authorization"]) == ("/api/chat.postMessage", f"Bearer {slack.TOKEN}")
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": "Subject\nBody"}]}
    assert got.json == {
        "channel": "#alerts",
        "text": "Subject\nBody",
        "blocks": [{"type": "rich_text", "elements": [section]}],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


@pytest.mark.parametrize(
    ("key", "thread", "status", "lane", "broadcast", "next_thread"),
    [
        (None, None, "firing", Lane.NORMAL, None, None),
        (KEY, None, "firing", Lane.PAGE, None, NEW),
        (KEY, THREAD, "firing", Lane.NORMAL, False, THREAD),
        (KEY, THREAD, "firing", Lane.PAGE, True, THREAD),
        (KEY, THREAD, "resolved", Lane.NORMAL, True, None),
        (KEY, None, "resolved", Lane.NORMAL, None, None),
    ],
)
async def test_slack_keeps_one_thread_for_a_key(chat, key, thread, status, lane, broadcast, next_thread):
    far = await chat("slack")
    outcome = await far.send(key=key, thread=thread, lane=lane, about=event(key="db-1", status=status))
    sent = far.got[0].json
    assert (sent.get("thread_ts"), sent.get("reply_broadcast"), outcome.thread) == (thread, broadcast, next_thread)


async def test_a_locked_slack_thread_gives_way_to_a_new_one(chat):
    far = await chat("slack", slack.refused("restricted_action_thread_locked"))
    outcome = await far.send(key=KEY, thread=THREAD)
    assert [got.json.get("thread_ts") for got in far.got] == [THREAD, None]
    assert (outcome.result, outcome.thread) == ("accepted", NEW)


@pytest.mark.parametrize(
    ("issued", "sent"),
    [("", "?wait=true"), ("?thread_id=1&x=%2F", "?thread_id=1&x=%2F&wait=true"), ("?wait=false#top", "?wait=true")],
)
async def test_discord_is_asked_to_confirm(chat, issued, sent):
    far = await chat("discord")
    await far.send(far.address + issued)
    assert far.receiver.url(far.got[0].path) == far.address + sent
    assert far.got[0].json == {"content": "Subject\nBody", "allowed_mentions": {"parse": []}, "flags": 4}


@pytest.mark.parametrize(("address", "chat_id"), [("-100123", -100123), ("@alerts", "@alerts"), ("alerts", "@alerts")])
async def test_the_request_to_telegram(chat, address, chat_id):
    far = await chat("telegram")
    await far.send(address)
    assert far.got[0].path == f"/bot{telegram.TOKEN}/sendMessage"
    assert far.got[0].json == {
        "chat_id": chat_id,
        "text": "Subject\nBody",
        "parse_mode": "HTML",
        "link_preview_options": {"is_disabled": True},
    }


@pytest.mark.parametrize(("moves", "result"), [(1, "accepted"), (2, "invalid_recipient")])
async def test_a_telegram_group_is_followed_to_its_new_id_once(chat, moves, result):
    moved = telegram.refused(400, "Bad Request: group chat was upgraded to a supergroup chat", migrate_to_chat_id=-1009)
    far = await chat("telegram", *[moved] * moves)
    assert (await far.send("-9")).result == result
    assert [got.json["chat_id"] for got in far.got] == [-9, -1009]


async def test_the_request_to_viber(chat):
    far = await chat("viber")
    await far.send()
    [got] = far.got
    assert (got.path, got.headers["x-viber-auth-token"]) == ("/pa/send_message", viber.TOKEN)
    assert got.json == {"receiver": far.address, "type": "text", "text": "Subject\nBody", "sender": {"name": "Tocsin"}}


@pytest.mark.parametrize(
    ("address", "recipient"), [("+447700900123", "+447700900123"), ("ada_l.42", "ada_l.42"), (GROUP, GROUP)]
)
async def test_the_request_to_signal(chat, address, recipient):
    far = await chat("signal")
    await far.send(address)
    expected = {"number": signal.SENDER, "recipients": [recipient], "message": "Subject\nBody", "text_mode": "normal"}
    assert (far.got[0].path, far.got[0].json) == ("/v2/send", expected)


async def test_a_signal_group_is_not_told_again_for_one_member(chat):
    outcome = await (await chat("signal", signal.failed("NETWORK_FAILURE"))).send(GROUP)
    assert (outcome.result, outcome.detail) == ("accepted", "HTTP 201; members not reached: 1")
