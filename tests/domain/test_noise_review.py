import pytest

from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import checked

DISKS, PAGES = {"kind": "disk.*"}, {"min_severity": "critical"}
HOUR = {"starts_at": "2027-03-01 10:00", "ends_at": "2027-03-01 11:00"}  # of a Monday
RATE = {"limit": 5, "per": "1m"}
TEMPLATES = {
    "bare": {"body": "x"},
    "mail": {"channels": {"email": {"subject": "x"}}},
    "old": {"subject": "x", "retired": True},
    "single": {"subject": "{{ data.host }}", "required": "host"},
    "many": {"subject": "{{ data.count }}", "required": "count"},
}


def rule(match=DISKS, ttl=None, **action):
    return {
        "rules": {"name": "r", "match": match, "ttl": ttl, "notify": {"channel": "email", "person": "ada"} | action}
    }


def silence(**fields):
    return {"silences": {"s": {"match": DISKS, **HOUR} | fields}}


def override(**fields):
    return {"overrides": {"o": {"match": DISKS, "bypass": "silences", **HOUR} | fields}}


def quiet(**fields):
    return {"quiet_hours": {"q": {"during": "22:00-07:00"} | fields}}


def inhibition(**fields):
    return {"inhibitions": {"i": {"source": DISKS, "equal": "host"} | fields}}


def breaker(**fields):
    return {"storm_breakers": {"b": RATE | fields}}


def warnings(sections):
    acme = {"people": {"ada": {"email": "ada@example.com"}}, "templates": TEMPLATES, "timezone": "Europe/London"}
    return checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme | sections}})[1]


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        (rule(throttle=RATE | {"key": "{{ data.host"}), "notify[0].throttle.key: "),
        (rule(throttle=RATE | {"key": "{{ host }}"}), "notify[0].throttle.key: "),
        (rule(digest={"max_items": 5}), "digest: a digest needs either"),
        (rule(digest={"window": "5m", "at": "09:00"}), "digest: a digest needs either"),
        (rule(digest={"window": "5m", "timezone": "UTC"}), "digest.timezone: only `at`"),
        (rule(digest={"window": "5m", "key": "{% if %}"}), "digest.key: "),
        (rule(digest={"window": "5m", "template": "manny"}), "digest.template: unknown template 'manny'"),
        (rule(digest={"window": "5m", "template": "bare"}), "has no subject, which email needs"),
        (rule(channel="inbox", template="mail"), "has no subject or body for inbox"),
        (quiet(during=[]), "q.during: needs at least one period"),
        (quiet(channels=[]), "q.channels: needs at least one channel"),
        (quiet(match={"scope": []}), "q.match.scope: the list is empty"),
        ({"people": {"bo": {"quiet_hours": []}}}, "bo.quiet_hours.during: needs at least one period"),
        (silence(ends_at="2027-03-01T10:00:00Z"), "s.ends_at: must be after"),
        (silence(timezone="America/Chicago", ends_at="2027-03-01T15:00:00Z"), "s.ends_at: must be after"),
        (silence(ends_at="9999-12-31"), "s.ends_at: the year must be"),
        (silence(during="tue"), "s.during: none of the periods ever occurs"),
        (silence(during="2027-03-28 01:00-02:00", ends_at=None), "s.during: none of the periods ever occurs"),
        (silence(match={"matchers": ["env!=prod", "severity!=info"]}), "set `everything`"),
        (silence(match={"key": "x" * 100_001}), "100000 characters"),
        (silence(match={}), "set `everything`"),
        (silence(match={"kind": ["a", ">"]}), "set `everything`"),
        (silence(match={"matchers": ["env!=prod", "host=~.*", "kind=~.+"]}), "set `everything`"),
        (silence(match=PAGES | {"max_severity": "error"}), "s.match: no severity fits"),
        (silence(match={"matchers": "severity=~page|high"}), "s.match: no severity fits"),
        (silence(match={"matchers": ["host=a", "host=b"]}), "s.match.matchers: no host fits them all"),
        (silence(match={"scope": "a", "matchers": "scope!=a"}), "s.match.matchers: no scope fits them all"),
        (silence(match={"matchers": ["a=1"] * 21}), "there can be 20 matchers"),
        (silence(match={"key": list(map(str, range(1001)))}), "1000 values in all"),
        (override(bypass=[]), "o.bypass: needs at least one control"),
        (override(starts_at=None), "o.starts_at: is required"),
        (override(ends_at="2027-03-08 10:01"), "at most 7 days"),
        (override(ends_at="2027-03-01 09:00"), "o.ends_at: must be after"),
        (inhibition(source={"max_severity": "error"}, target=PAGES), "i.target: every target is more severe"),
        (inhibition(source={"kind": []}), "i.source.kind: the list is empty"),
        (breaker(key="{{"), "b.key: "),
        (breaker(template="none"), "b.template: unknown template"),
    ],
)
def test_errors(sections, said):
    with pytest.raises(ConfigurationError) as refused:
        warnings(sections)
    [line] = str(refused.value).splitlines()
    assert said in line


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        (rule(throttle=RATE | {"key": "data.host"}), "did you mean {{ data.host }}?"),
        (rule(PAGES, throttle=RATE), "throttle: only critical events match"),
        (rule(PAGES, digest={"window": "5m"}), "digest: only critical events match"),
        (rule(ttl="12h", digest={"at": "09:00"}), "the `ttl` can run out"),
        (rule(digest={"window": "5m"}, fallback="inbox"), "a digest has no fallback"),
        (rule(digest={"window": "5m", "template": "single"}), "only single events have"),
        (rule({"matchers": ["a=1", "a=2"]}), "no a fits them all"),
        (quiet(during=["08:00-20:00", "20:00-08:00"]), "fill the whole week"),
        (quiet(match=PAGES), "only critical events match"),
        ({"people": {"bo": {"quiet_hours": "daily"}}}, "fill the whole week"),
        (quiet(during="sat-sun 00:00-23:59"), "write 24:00"),
        (silence(match=DISKS | {"matchers": "data.env!=prod"}), "cannot see `data`"),
        (silence(ends_at=None), "never leaves off"),
        (silence(everything=True), "only what `match` picks"),
        (override(bypass="preferences"), "opted out"),
        (inhibition(equal=[]), "neither `target` nor `equal`"),
        (inhibition(equal="labels.host"), "a label called 'labels.host'"),
        (breaker(template="old"), "is retired"),
    ],
)
def test_doubts(sections, said):
    [line] = warnings(sections)
    assert said in line


def test_sound_controls_pass_without_a_word():
    action = rule(throttle=RATE | {"key": "{{ data.host }}"}, digest={"at": "09:00", "template": "many"})
    sweeping = silence(match={"matchers": "env!=prod"}, everything=True, during="sat 22:00-04:00", ends_at=None)
    assert warnings(action | sweeping | override() | quiet() | inhibition() | breaker(key="all")) == []
