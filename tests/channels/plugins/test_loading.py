"""Which plug-ins are loaded, and what becomes of one that is missing or at fault."""

from datetime import UTC, datetime

import pytest
import structlog
import yaml

from tests.harness.hooks import SECRET
from tests.harness.plugins import BOARD
from tocsin.domain.addresses import Channel
from tocsin.domain.deliveries import Addressee, Delivery, Lane
from tocsin.domain.outcomes import Outcome, Result
from tocsin.domain.planning import choose_provider
from tocsin.domain.routes import routes_of
from tocsin.operations.checking import SETTINGS_CLASSES, load_file
from tocsin.operations.plugins import probe
from tocsin.schema.bare_config import bare_catalogue
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import attempt, checked, event, preflight, request

HOOKS = {"type": "webhook", "secret": SECRET}
MAIL = {"type": "smtp", "host": "127.0.0.1", "sender": "a@example.com"}
RAISES = "lambda *_: {}['Private a-secret-token']"


async def statuses(config):
    report = await probe(config, datetime.now(UTC))
    return report.ok, [(plugin.status, plugin.reason) for plugin in report.plugins]


@pytest.mark.parametrize("origin", ["mounted", "installed"])
async def test_a_plug_in_runs_only_once_it_is_requested(workshop, monkeypatch, provider, hooks, origin):
    workshop.mount() if origin == "mounted" else workshop.install(monkeypatch)
    for providers in ({}, {"board": BOARD | {"enabled": False}}):
        assert await statuses(workshop.config(providers)) == (True, [("left_out", None)])
    assert not workshop.has_run
    assert await statuses(workshop.config({}, required="noticeboard")) == (True, [("loaded", None)])
    assert workshop.has_run
    assert await statuses(workshop.config()) == (True, [("probed", None)])
    assert await statuses(workshop.config({"board": BOARD | {"token": " "}})) == (False, [("rejected", "probe_failed")])

    outcome = await attempt(provider(BOARD | {"url": hooks.url("")}, **workshop.plugins()), request("lobby"))
    assert (outcome.result, hooks.hooks[0].json) == ("accepted", {"board": "lobby", "text": "Subject\nBody"})


async def test_the_examples_configuration_admits_it(workshop, monkeypatch):
    monkeypatch.chdir(workshop.mount().folder)
    config, warnings, *_ = load_file(workshop.source / "tocsin.yaml")
    assert (warnings, await statuses(config)) == ([], (True, [("probed", None)]))


async def test_a_rejected_one_matters_only_if_it_is_requested(workshop):
    workshop.mount()
    assert await statuses(workshop.config({}, profile="regulated")) == (True, [("rejected", "wrong_profile")])
    assert await statuses(workshop.config(profile="regulated")) == (False, [("rejected", "wrong_profile")])
    [problem] = workshop.config(folder=str(workshop.folder / "unmounted"), required="noticeboard").plugins.problems
    assert problem.startswith("the plug-in noticeboard is missing")
    assert problem.endswith("unmounted: No such file or directory")


@pytest.mark.parametrize(
    ("provider_", "section", "words"),
    [
        ({"type": "smpt"}, {"required": "other"}, "did you mean 'smtp'"),
        ({"type": "noticebord"}, {}, "did you mean 'noticeboard'"),
        ({}, {}, "type: must be one of"),
        ({"type": "pigeon_post"}, {"folder": None}, "or a plug-in's"),
        (BOARD | {"tokn": "x"}, {}, r":\d+: providers.board.tokn: unknown key; did you mean 'token'"),
        (BOARD, {"trust_root": None}, "needs a `trust_root`"),
        (BOARD, {"found": []}, "plugins.found: unknown key"),
    ],
)
def test_a_mistake_in_the_file_is_still_an_error(workshop, provider_, section, words):
    with pytest.raises(ConfigurationError, match=words):
        workshop.mount().config({"board": provider_}, **section)


@pytest.mark.parametrize(
    ("code", "ground", "words"),
    [
        (f"({RAISES})()", "load_failed", "KeyError at __init__.py:"),
        ("raise SystemExit('Private')", "load_failed", "SystemExit at"),
        ("import no_such_library", "load_failed", "it needs the module no_such_library"),
        ("Private (", "load_failed", "SyntaxError at __init__.py:"),
        ("Noticeboard = print", "load_failed", "not a subclass of Provider"),
        (f"Noticeboard.__init__ = {RAISES}", "load_failed", "could not be made: KeyError"),
        (f"NoticeboardSettings.unconfigured = property({RAISES})", "load_failed", "KeyError"),
        ("NoticeboardSettings.__qualname__ = 'Elsewhere'", "load_failed", "cannot be pickled"),
        ("NoticeboardSettings.__dataclass_fields__['channels'].default = (Channel.SMS,)", "undeclared_channel", "sms"),
    ],
)
def test_one_that_fails_as_it_loads_takes_nothing_with_it(workshop, code, ground, words):
    workshop.add(code)
    config = workshop.mount().config({"board": BOARD, "hooks": HOOKS})
    [plugin] = config.plugins.found
    assert (plugin.admitted, plugin.loaded, plugin.ground) == (True, False, ground)
    assert words in plugin.problem
    assert "Private" not in plugin.problem
    assert config.usable_providers == ["hooks", "inbox"]


def test_the_file_cannot_give_it_a_channel_that_it_did_not_declare(workshop):
    workshop.swap("Literal[Channel.CHAT]", "Channel")
    assert workshop.mount().plugin({"board": BOARD | {"channels": "sms"}}).ground == "undeclared_channel"


def sending(body):
    return f"import asyncio\nasync def send(*_):\n    {body}\nNoticeboard.send = Noticeboard.preflight = send"


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (f"Noticeboard.format = {RAISES}", "permanent"),
        ("Noticeboard.format = lambda *_: None", "permanent"),
        (sending(f"({RAISES})()"), "unknown_after_write"),
        (sending("raise SystemExit('Private')"), "unknown_after_write"),
        (sending("raise asyncio.CancelledError"), "unknown_after_write"),
        (sending("return 'Private'"), "unknown_after_write"),
        (sending("await asyncio.Event().wait()"), "unknown_after_write"),
    ],
)
async def test_a_fault_in_a_call_is_an_outcome_and_quotes_nothing(workshop, provider, monkeypatch, code, result):
    monkeypatch.setattr("tocsin.channels.plugins.guard._GRACE_SECONDS", 0)
    workshop.add(code)
    built = provider(hasty := BOARD | {"timeout": "10ms"}, **workshop.mount().plugins())
    with structlog.testing.capture_logs() as logs:
        outcome, check = await attempt(built, request("lobby")), await preflight(built)
    assert (outcome.result, outcome.reason) == (result, "internal_error")
    assert "Private" not in repr((outcome, check, logs))
    assert await statuses(workshop.config({"board": hasty})) == (False, [("rejected", "probe_failed")])


async def test_a_refusal_by_the_egress_policy_is_no_fault_of_the_plug_ins(workshop, provider):
    workshop.add(sending("await _[0].egress.connect('127.0.0.1', 9, trusted=True, timeout=1)"))
    built = provider(BOARD, egress={"sealed": True}, **workshop.mount().plugins())
    for outcome in (await attempt(built, request("lobby")), await preflight(built)):
        assert (outcome.result, outcome.reason) == ("auth_config_error", "egress_refused")


async def test_an_outcome_is_made_fit_for_the_ledger(workshop, provider):
    workshop.add("from tocsin.channels.interface import Outcome")
    workshop.add(sending(r"return Outcome('throttled', 'a\0b', retry_after=float('nan'), external_id='\0')"))
    outcome = await attempt(provider(BOARD, **workshop.mount().plugins()), request("lobby"))
    assert outcome == Outcome(Result.THROTTLED, "ab")
    assert outcome.result is Result.THROTTLED


def routed(config, channel, addressee):
    delivery = Delivery(channel, addressee, "x", None, None, None, Lane.NORMAL, event().time, None)
    refusal = choose_provider(config.catalogue(), event(), delivery)
    return refusal.reason if refusal else delivery.provider, delivery.addressee


@pytest.mark.parametrize("state", ["loaded", "rejected", "missing"])
@pytest.mark.parametrize(("channel", "built_in"), [(Channel.WEBHOOK, HOOKS), (Channel.EMAIL, MAIL)])
def test_its_deliveries_go_no_other_way_and_it_takes_nobody_elses(workshop, state, channel, built_in):
    workshop.swap("Channel.CHAT", f"Channel.{channel.name}")
    workshop.swap("channel:chat", f"channel:{channel}")
    changes = {"rejected": {"profile": "other"}, "missing": {"folder": str(workshop.folder / "unmounted")}}
    section = workshop.mount().plugins(**changes.get(state, {}))
    both = {"providers": {"board": BOARD, "usual": built_in}} | section

    def way(config, via=None):
        return routed(checked(config)[0], channel, Addressee("x", via=via))[0]

    if state != "loaded":
        routes = routes_of(checked(both)[0].catalogue())
        assert routes.route("acme", None, channel, Addressee("x", via="board")).usable == ("board",)
        assert routes.route("acme", None, channel, Addressee("x")).usable == ("usual",)

    assert way(both) == "usual"
    assert way(both, via="board") == "board"
    assert way(both | {"routing": {"defaults": {channel.value: ["board", "usual"]}}}) == "board"
    assert way(both | {"providers": {"board": BOARD, "practice": {"type": "simulated"}}}) == "board"
    if channel is Channel.WEBHOOK:  # and not even once its provider is taken out of the file
        _, addressee = routed(checked(both)[0], channel, Addressee("x", via="board"))
        assert routed(checked({"providers": {"usual": built_in}})[0], channel, addressee)[0] == "no_provider"


def test_a_teams_own_cases_need_no_plug_in():
    content = yaml.safe_dump({"providers": {"board": BOARD}}).encode()
    assert bare_catalogue("f", content, {}, SETTINGS_CLASSES).providers["board"].usable
    with pytest.raises(ConfigurationError, match="did you mean 'smtp'"):
        bare_catalogue("f", b"providers: {mail: {type: smpt}}", {}, SETTINGS_CLASSES)
