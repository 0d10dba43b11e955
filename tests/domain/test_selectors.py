import random
import re
import time
from datetime import UTC, datetime

import pytest

from tocsin.domain.access import Caller
from tocsin.domain.events import Event, Position, Severity
from tocsin.domain.matchers import fits_wildcard, parse_matcher
from tocsin.domain.matching import Selector
from tocsin.domain.reach import contradictions, overreach
from tocsin.domain.regexes import MAX_SUBJECT, compiled_regex, regex_outlines
from tocsin.domain.selector_index import SelectorIndex
from tocsin.domain.selector_text import selector_fields, selector_words
from tocsin.schema.validation import Rejected, validate

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def event(kind="disk.full", **fields):
    return Event("acme", kind, "1", NOW, Position(NOW, 1), **fields)


def selector(**fields):
    return validate(Selector, fields, ())


@pytest.mark.parametrize(
    ("fitting", "unfitting"),
    [
        ("host=db-1", "host=db"),
        (' host == "db-1" ', "host=DB-1"),
        ("host='db-1'", "host!='db-1'"),
        ('host!="a|b"', 'host="~db-1,a=b"'),
        (r"host=~db-\d{1,2}", "host=~'db-1, a=b'"),
        ("host=db-*", "host=d?-*"),
        ("host!=db-2", "host!=db-*"),
        (r'host=~"db-\\d+"', "host=~db"),
        (r"host=~web|db-\d", "host=~web|b-1"),
        ("host=~(?i)[[:alpha:]]B.*", "host!~db.*"),
        ("team=", "team=*"),
        ("team!=ops", 'team!=""'),
        ("team=~ops|", "team=~.+"),
        ("kind=disk.*", "kind!=disk.>"),
        ("kind=~disk.+", "kind=disk"),
        ("severity=warn", "severity!=warning"),
        ("severity=~info|warning", "severity=~error|critical"),
        ("scope=east", "labels.scope=east"),
        ("labels.scope=west", "scope=west"),
        ("key=k/1", "key!~k/.*"),
        ("resource!=r", "resource=~.+"),
        (r'note="say \"a, b\""', "note=say"),
    ],
)
def test_matchers_test_fields_and_labels(fitting, unfitting):
    labels = {"host": "db-1", "scope": "west", "note": 'say "a, b"'}
    one = event(labels=labels, severity=Severity.WARNING, scope="east", key="k/1")
    assert selector(matchers=fitting).fits(one)
    assert "does not match" in selector(matchers=[fitting, unfitting]).obstacle(one)
    for text in (fitting, unfitting):
        assert parse_matcher(str(parse_matcher(text))) == parse_matcher(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("host", "not a matcher"),
        ("=db", "not a matcher"),
        ('a="1",b="2"', "each matcher by itself"),
        *((text, "each matcher by itself") for text in ("env!=prod,host=a", "env!~prod host=~a", "a=1 and b != 2")),
        *((text, "for several values") for text in ("env!=prod,live", "env!=prod|live")),
        *((text, "the signs are") for text in ("env!=~prod", "env!==prod", "env!=\u201cprod\u201d")),
        ("host=~db(", "unclosed group"),
        ("host=~a)|(b", "unopened group"),
        (r"host=~(a)\1", "backreferences are not supported"),
        ("host=~((a{50}){50}){50}", "repetitions written out"),
        ("host=~a{50}{50}", "repetitions written out"),
        ("host=~([[a])]a{900})", "close each ["),
        ("host=~[^]a]", "close each ["),
        ("host=~(?x)(a{90}) {90}", "the flag x"),
        ("host=~(?i)" + r"[\x00-\x{10FFFF}]" * 20, "ignores case"),
        ("kind=disk*", "not a pattern"),
        ("severity=high", "one of info, warning, error, critical"),
    ],
)
def test_a_bad_matcher_is_refused_with_its_cause(text, cause):
    with pytest.raises(Rejected) as rejected:
        selector(matchers=text)
    assert cause in rejected.value.problems[0].message


@pytest.mark.parametrize("text", ["x=~(a+)+b", "x=~(a|aa)*b", "x=~(.*a){100}b", "x=" + "*a" * 500 + "*b*"])
@pytest.mark.parametrize("length", [MAX_SUBJECT, 250_000])
def test_no_pattern_stalls(text, length):
    started = time.process_time()
    assert not selector(matchers=text).fits(event(labels={"x": "a" * length}))
    assert time.process_time() - started < 0.5


def word(rng, letters="ab-", longest=6):
    return "".join(rng.choices(letters, k=rng.randint(0, longest)))


def regex(rng, depth=0):
    atoms = ["a", "b", "-", "ab", "a-b", r"\-", ".", "[ab]", "[^a]", r"[\]a]", r"\w", r"\x61", "(?i:A)"]
    parts = []
    for _ in range(rng.randint(0, 3)):
        atom = rng.choice(["(%s)", "(?:%s)"]) % regex(rng, depth + 1) if rng.random() < 0.3 - depth / 7 else None
        parts.append((atom or rng.choice(atoms)) + rng.choice(["", "", "", "", "*", "+", "?", "{2}", "{0,2}", "*?"]))
    return "".join(parts) + (f"|{regex(rng, depth + 1)}" if rng.random() < 0.2 else "")


def test_whatever_matches_an_expression_has_one_of_its_outlines():
    rng, matched = random.Random(1), 0
    for _ in range(500):
        expression = rng.choice(["%s", "^%s$", ".*%s.*"]) % regex(rng)
        for text in (word(rng) for _ in range(30)):
            assert compiled_regex(expression)(text) == bool(re.fullmatch(expression, text))
            if compiled_regex(expression)(text):
                matched += 1
                assert any(fits_wildcard("*".join(one), text) for one in regex_outlines(expression)), expression
    assert matched > 1000


def any_selector(rng):
    def some(make):
        return [make() for _ in range(rng.choice([1, 1, 1, 2, 3, 0]))]

    def kind():
        return ".".join([*rng.choices("ab*", k=rng.randint(0, 2)), rng.choice("ab*>")])

    def matcher():
        name, sign = rng.choice(["x", "y", "scope", "key"]), rng.choice(["=", "!=", "=~", "=~", "!~"])
        return f"{name}{sign}{rng.choice(['%s', '.*%s.*']) % regex(rng) if '~' in sign else word(rng, 'ab*', 4)}"

    fields = {
        "kind": some(kind),
        "min_severity": rng.choice(list(Severity)),
        "labels": {name: some(lambda: word(rng, "ab*", 4)) for name in rng.sample("xyz", rng.randint(1, 2))},
        **{name: some(lambda: word(rng, "ab-*")) for name in ("scope", "resource", "key")},
        "matchers": [*some(matcher), *([f"kind={kind()}"] if rng.random() < 0.2 else [])],
    }
    return selector(**{name: fields[name] for name in rng.sample(list(fields), rng.randint(1, 3))})


def any_event(rng):
    return event(
        ".".join(rng.choices("ab", k=rng.randint(1, 3))),
        severity=rng.choice(list(Severity)),
        labels={name: word(rng, "ab", 3) for name in rng.sample("xyz", rng.randint(0, 3))},
        **{name: word(rng, longest=4) for name in rng.sample(["scope", "resource", "key"], rng.randint(0, 3))},
    )


def test_what_is_said_of_a_selectors_reach_holds_for_every_event():
    rng, judged = random.Random(5), []
    callers = [Caller("c", "acme", scopes=("a", "*", "ab", "")), Caller("c", "acme", kinds=("a", "b.a"))]
    events = [any_event(rng) for _ in range(200)]
    for one in (any_selector(rng) for _ in range(600)):
        fitting = list(filter(one.fits, events))
        assert not (fitting and list(contradictions(one, ()))), one
        for caller in (caller for caller in callers if not overreach(one, caller)):
            judged += (caller.covers_scope(e.scope) and caller.covers_kind(e.kind) for e in fitting)
    assert len(judged) > 100
    assert all(judged)


def test_a_selector_is_read_from_words_and_written_as_them():
    typed = ["disk.*", "host=a", "host=b", '{env!="test", note=~"a,b",}', "severity<=warn", "team=", "labels.key=1"]
    fields = selector_fields(typed)
    assert selector(**fields) == selector(
        kind="disk.*",
        labels={"host": ["a", "b"], "key": "1"},
        max_severity="warning",
        matchers=["env!=test", "note=~a,b", "team="],
    )
    assert selector_fields(selector_words(fields)) == fields


@pytest.mark.parametrize("count", [0, 1, 3, 20, 600])
def test_the_index_finds_what_a_scan_finds(count):
    rng, found = random.Random(count), 0
    selectors = [any_selector(rng) for _ in range(count)]
    index = SelectorIndex((one, number) for number, one in enumerate(selectors))
    for _ in range(300):
        one = any_event(rng)
        assert index.find(one) == [number for number, candidate in enumerate(selectors) if candidate.fits(one)]
        found += len(index.find(one))
    assert found >= count * (count > 3)


def test_an_index_and_each_of_its_successors_find_what_a_scan_finds():
    rng, editions = random.Random(5), [(SelectorIndex(()), {})]
    for _ in range(60):
        index, held = editions[-1]
        changes = {n: (any_selector(rng), n) if rng.random() < 0.7 else None for n in rng.sample(range(60), 3)}
        editions.append((index.after(changes), {n: entry for n, entry in (held | changes).items() if entry}))
    found = 0
    for index, held in editions:
        for one in (any_event(rng) for _ in range(10)):
            assert index.find(one) == [n for n in sorted(held) if held[n][0].fits(one)]
            found += len(index.find(one))
    assert found > 100


@pytest.mark.parametrize(
    "written",
    [
        lambda n: {"kind": f"app{n}.*"},
        lambda n: {"kind": "app7.*", "labels": {"env": "prod", "host": f"db-{n}.east"}},
        lambda n: {"scope": f"site-{n}"},
        lambda n: {"labels": {f"flag{n}": "*"}},
        lambda n: {"labels": {"team": f"t{n % 10}", "rack": f"r{n // 10 % 10}", "hall": f"h{n // 100}"}},
        lambda n: {"matchers": ["env!=test", rf"host=~(db|web)-{n}\..+"]},
        lambda n: {"matchers": rf"host=~.*-{n}\..*"},
        lambda n: {"matchers": rf"host=~[a-z]+-{n}\.east"},
    ],
)
def test_of_a_thousand_selectors_only_a_few_are_tried(written, monkeypatch):
    entries, tried, fits = [(selector(**written(n)), n) for n in range(1000)], [], Selector.fits
    at_once, one_by_one = SelectorIndex(entries), SelectorIndex(())
    for entry in entries[:200]:
        one_by_one = one_by_one.after({entry[1]: entry})
    monkeypatch.setattr(Selector, "fits", lambda self, event: tried.append(self) or fits(self, event))
    labels = {"env": "prod", "host": "db-7.east", "flag7": "", "team": "t7", "rack": "r0", "hall": "h0"}
    for index, few in ((at_once, 3), (one_by_one, 6)):
        tried.clear()
        assert index.find(event("app7.down", scope="site-7", labels=labels)) == [7]
        assert len(tried) <= few
