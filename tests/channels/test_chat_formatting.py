"""Values show as typed, the author's markup works, and both fit. Tuples are markup and values by turns."""

import html
import importlib
import json
import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.models.blocks import Block, RichTextBlock, RichTextElementParts

from tests.channels.cases.slack import elements
from tests.channels.cases.teams import lines
from tests.channels.cases.telegram import tree
from tocsin.channels.registry import build_provider
from tocsin.domain.fitting import utf16_size
from tocsin.testing.receiver import Hook
from tocsin.testing.samples import checked, request

CHATS = ["slack", "slack_webhook", "teams", "discord", "telegram", "viber", "signal"]
UNUSED = "http://127.0.0.1:9"  # nothing here is sent
URL = "https://example.com/_a_/~b~/*c*?x=1&copy=(2)"
USER = "80351110224678912"
ZWSP = "\N{ZERO WIDTH SPACE}"
SLACK_MODELS = {model.type: model for model in vars(RichTextElementParts).values() if hasattr(model, "type")}


@cache
def built(name):
    case = importlib.import_module(f"tests.channels.cases.{name}").CASE
    return case, build_provider(checked({"providers": {"p": case.settings_at(UNUSED)}})[0], "p")


def formatted(name, *text):
    """The request as the far end would get it, what it `shown`, and whether it was `cut`."""
    case, provider = built(name)
    result = provider.format(request(case.address.replace("{base}", UNUSED), (), text))
    hook = Hook(body=b"".join(result.payload.stream))
    hook.shown, hook.cut = case.shown(hook), any(part.cut for part in result.parts)
    return hook


def slack(*text):
    """The elements, once Slack's own models have checked them and given them back unchanged."""
    message = formatted("slack", *text).json
    [block] = message["blocks"]
    assert isinstance(model := Block.parse(block), RichTextBlock)
    assert model.to_dict() == block
    for element in elements(message):
        fields = {name: value for name, value in element.items() if name != "type"}
        assert SLACK_MODELS[element["type"]](**fields).to_dict() == element
    return elements(message)


def text(words, *styles):
    return {"type": "text", "text": words} | ({"style": dict.fromkeys(styles, True)} if styles else {})


def link(url, label, *styles):
    return text(label, *styles) | {"type": "link", "url": url}


@pytest.mark.parametrize("name", CHATS)
@pytest.mark.parametrize("blank", [(), (" \n", ZWSP)])
def test_a_message_with_nothing_to_show_shows_the_kind_of_its_event(name, blank):
    assert formatted(name, *blank).shown == "disk.full"


@pytest.mark.parametrize("name", CHATS)
def test_stray_characters_of_the_author_are_shown(name):
    stray = "a < b & c > d, 2 * 3, snake_case_name, [x], `, <nonsense>"
    assert formatted(name, stray).shown == stray


@pytest.mark.parametrize("name", CHATS)
def test_underscores_between_values_are_not_italics(name):
    assert formatted(name, "", "eu", "_", "db", "_", "1").shown == "eu_db_1"


@pytest.mark.parametrize("name", CHATS)
def test_a_url_is_whole_or_left_out(name):
    assert URL in formatted(name, "See ", URL, ".").shown
    many = formatted(name, "", f"{URL} " * 1000)
    assert many.cut
    assert many.shown.count("https") == many.shown.count(URL) > 10


@pytest.mark.parametrize("name", CHATS)
@pytest.mark.timeout(20)  # reading that is not linear takes hours
def test_a_megabyte_of_unclosed_markup_is_fitted(name):
    assert formatted(name, "*a _b [c](<d |<b>:e " * 50_000).cut
    assert formatted(name, "", "https://a" + ")" * 1_000_000).cut


@pytest.mark.parametrize("value", ["<!channel>", "@channel", "<@U012AB3CD>", "*x*", "_x_", "`x`", ":fire:", "> &amp;"])
def test_slack_shows_a_value_as_typed_and_pings_nobody(value):
    assert slack("", value) == [text(value)]
    assert slack("*", value, "*") == [text(value, "bold")]
    for name in ("slack", "slack_webhook"):
        message = formatted(name, "", value).json
        assert (message["text"], message["mrkdwn"]) == (html.escape(value), False)
        assert not {"link_names", "parse"} & set(message)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (("<https://example.com/a_b|Runbook>",), [link("https://example.com/a_b", "Runbook")]),
        (
            ("<https://example.com/?q=", "a b|c>", "&amp;x=1|Logs of ", "<db|1>", ">"),
            [link("https://example.com/?q=a%20b%7Cc%3E&x=1", "Logs of <db|1>")],
        ),
        (("*<", URL, "|Graph>*"), [link(URL, "Graph", "bold")]),
        (("_<https://example.com/_|a>_",), [link("https://example.com/_", "a", "italic")]),
        (("(", URL, ")."), [text("("), link(URL, URL), text(").")]),
        (("<", "!channel", ">"), [text("<!channel>")]),
        (("<!", "channel", ">"), [text("<!channel>")]),
        (("<", "not a URL", "|Graph>"), [text("<not a URL|Graph>")]),
        (("*a _b_* ~c~",), [text("a ", "bold"), text("b", "bold", "italic"), text(" "), text("c", "strike")]),
        (("`*", "a`b", "*`"), [text("*a`b*", "code")]),
        (("<!here>",), [{"type": "broadcast", "range": "here"}]),
        (("<@", "U012AB3CD", ">"), [{"type": "user", "user_id": "U012AB3CD"}]),
        (("<#C012|alerts>",), [{"type": "channel", "channel_id": "C012"}]),
        (("<!subteam^S012>",), [{"type": "usergroup", "usergroup_id": "S012"}]),
        (
            ("<!date^", "17", "^{time}|then>"),
            [{"type": "date", "timestamp": 17, "format": "{time}", "fallback": "then"}],
        ),
        ((":fire: 03:00:00",), [{"type": "emoji", "name": "fire"}, text(" 03:00:00")]),
    ],
)
def test_the_authors_mrkdwn_works(written, expected):
    assert slack(*written) == expected


def test_slack_quotes_and_code_blocks():
    message = formatted("slack", "Log:\n```\n", "a\n```", "\n```\n> *b*\n> c\nd").json
    assert [(part["type"], part["elements"]) for part in message["blocks"][0]["elements"]] == [
        ("rich_text_section", [text("Log:")]),
        ("rich_text_preformatted", [text("a\n```")]),
        ("rich_text_quote", [text("b", "bold"), text("\nc")]),
        ("rich_text_section", [text("d")]),
    ]


@pytest.mark.parametrize(
    ("value", "fallback"),
    [("a" * 3000, "a" * 3000), ("a" * 3042, "a" * 2999 + "…"), ("a" * 2992 + "&" * 10, "a" * 2992 + "&amp;…")],
    ids=["at the limit", "over it", "over it once escaped"],
)
def test_slack_is_fitted_after_escaping(value, fallback):
    got = formatted("slack", "", value)
    assert (got.json["text"], got.shown, got.cut) == (fallback, html.unescape(fallback), value != fallback)


def test_a_cut_never_breaks_a_slack_link():
    for room in range(1, 10):
        _, *rest = slack("", "a" * (2999 - room), "<", URL, "|Runbook for disks>")
        assert rest == [link(URL, "Runbook for disks"[:room]), text("…")]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (("", "free < 10%"), "free &lt; 10%"),
        (("<b>", "</b><i>&amp;", "</b>"), "<b>&lt;/b&gt;&lt;i&gt;&amp;amp;</b>"),
        (("a < b &amp; c & d &#33; &nbsp;",), "a &lt; b &amp; c &amp; d ! &amp;nbsp;"),
        (("<B>open",), "<b>open</b>"),
        (("</b><br><span>x",), "&lt;/b&gt;&lt;br&gt;&lt;span&gt;x"),
        (("<b>a<i>b</b>c</i>",), "<b>a<i>b</i></b><i>c</i>"),
        (("<https://example.com|Runbook>",), "&lt;https://example.com|Runbook&gt;"),
        (
            ("<a href='https://e.com/?a=", '"b c', "&copy=1'>x</a>"),
            '<a href="https://e.com/?a=%22b%20c&amp;copy=1">x</a>',
        ),
        (('<a href="', "not a URL", '">x</a>'), "x"),
        (('<a href="', "tg://user?id=1", '">x</a>'), "x"),
        (('<a href="tg://user?id=', "1", '">x</a>'), '<a href="tg://user?id=1">x</a>'),
        (
            ('<pre><code class="language-sql">', "@a", "</code></pre>"),
            '<pre><code class="language-sql">@a</code></pre>',
        ),
        (("<blockquote expandable>x</blockquote>",), "<blockquote expandable>x</blockquote>"),
        (("@ada: ", "@grace or g@example.com"), "@ada: <code>@grace</code> or g@example.com"),
        (("", "https://e.com/@ada"), '<a href="https://e.com/@ada">https://e.com/@ada</a>'),
        (("<b></b>",), "disk.full"),
    ],
)
def test_telegram_gets_html_that_it_accepts(written, sent):
    assert formatted("telegram", *written).json["text"] == sent


def test_telegram_is_shortened_with_its_markup_balanced():
    got = formatted("telegram", "", "a" * 4089, "<b>bold text</b>")
    assert (got.json["text"], got.cut) == ("a" * 4089 + "<b>bold t…</b>", True)
    assert not formatted("telegram", "<b>", "<" * 4096, "</b>").cut, "neither tags nor escapes count"


def test_telegram_limits_links_as_well_as_text():
    got = formatted("telegram", "".join(f'<a href="https://example.com/{n:0200}">{n}</a> ' for n in range(100)))
    assert got.cut
    assert 5000 < len(got.json["text"]) < 9500


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (("**", "*a* _b_ ||c||\\", "**"), r"**\*a\* \_b\_ \|\|c\|\|\\**"),
        (("# Title\n> ", "# a\n- b\n1. c :x:", "\n* d"), "# Title\n> \\# a\n\\- b\n1\\. c \\:x:\n* d"),
        (("https://example.com/", "a_b", " now"), "<https://example.com/a_b> now"),
        (("[", "a]", "](https://example.com/", "b) c", ")"), r"[a\]](<https://example.com/b%29%20c>)"),
        (("<", "https://e.com/> *a*", ">"), r"[https\://e.com/> \*a\*](<https://e.com/%3E%20*a*>)"),
        (("[", "[a", "](https://example.com/)"), r"\[a (<https://example.com/>)"),
        (("||", "https://example.com/?q=a||b", "||"), "||<https://example.com/?q=a%7C%7Cb>||"),
        (("**`", "a**b", "`**"), r"**a\*\*b**"),
        (("`", "a_b", "`"), "`a_b`"),
        (("`", "a`b", "`"), r"a\`b"),
        (("```sql\n", "a_b `c`", "\n```"), "```sql\na_b `c`\n```"),
        (("```", "```*a*", "```"), r"\`\`\`\*a\*"),
        (("||a|| __b__ :red_circle: \\# <t:17:R>",), "||a|| __b__ :red_circle: \\# <t:17:R>"),
    ],
)
def test_discord_gets_the_authors_markdown_and_escaped_values(written, sent):
    assert formatted("discord", *written).json["content"] == sent


@pytest.mark.parametrize(
    ("written", "allowed"),
    [
        (("", f"@everyone @here <@{USER}> <@&{USER}>"), {"parse": []}),
        (("@", "everyone"), {"parse": []}),
        (("@here ", "ada@example.com"), {"parse": ["everyone"]}),
        (("@here ", "@everyone"), {"parse": []}),
        (("@here ", f"@{ZWSP}everyone"), {"parse": []}),
        (("<@", USER, f"> <@!{USER}> <@&{USER}>"), {"parse": [], "users": [USER], "roles": [USER]}),
    ],
)
def test_only_the_author_pings_on_discord(written, allowed):
    assert formatted("discord", *written).json["allowed_mentions"] == allowed


def test_a_value_cannot_turn_a_users_mention_into_a_roles():
    id = "1" * 18
    assert formatted("discord", "<@", f"&{id}", ">").json["allowed_mentions"] == {"parse": []}
    assert formatted("discord", "<@&", id, ">").json["allowed_mentions"] == {"parse": [], "roles": [id]}


def test_a_cut_closes_discords_markup():
    assert formatted("discord", "```\n", "a" * 3000, "\n```").json["content"] == "```\n" + "a" * 1991 + "…\n```"
    assert formatted("discord", "**", "_" * 3000, "**").json["content"] == "**" + r"\_" * 997 + "…**"


def test_teams_gets_the_authors_markdown_as_runs():
    def run(words, **look):
        return {"type": "TextRun", "text": words, **look}

    def opens(url):
        return {"color": "accent", "selectAction": {"type": "Action.OpenUrl", "url": url}}

    got = formatted("teams", "**", "_a_", "** `b`\r\n\n[Logs](https://e.com/", "c d", ") ", URL).json
    assert lines(got) == [
        [run("_a_", weight="bolder"), run(" "), run("b", fontType="monospace")],
        [run("Logs", **opens("https://e.com/c%20d")), run(" "), run(URL, **opens(URL))],
    ]
    [[*pieces]] = lines(formatted("teams", "", "{{DATE(2027-01-01T03:00:00Z)}}").json)
    assert pieces == [run("{"), run("{DATE(2027-01-01T03:00:00Z)}}")]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (("*Disk* ", "a_b_c, 2 * 3 and ~5"), "*Disk* a_b_c, 2 * 3 and ~5"),
        (("", "a *x* b"), f"a {ZWSP}*x*{ZWSP} b"),
        (("", URL), URL),
    ],
)
def test_viber_gets_an_invisible_character_only_where_a_value_would_be_styled(written, sent):
    assert formatted("viber", *written).json["text"] == sent


@pytest.mark.parametrize(
    ("written", "sent", "mode"),
    [
        (("**", "db-1", "** is `full`"), "**db-1** is `full`", "styled"),
        (("**", "*db*", "** is `full`"), "*db* is full", "normal"),
        (("", "**db**"), "**db**", "normal"),
    ],
)
def test_signal_styles_only_what_the_author_did(written, sent, mode):
    message = formatted("signal", *written).json
    assert (message["message"], message["text_mode"]) == (sent, mode)


PIECES = [
    *"*_~`|<>&[]()\\@#:\"' \nяa🔥",
    *("**", "__", "~~", "||", "```", "```py\n", "\n> ", "&amp;", "&#0;", "&#xD800;", "](", ":fire:", "{{DATE("),
    *("<b>", "</b>", "<i>", "</i>", "<code>", "</code>", "<pre>", "<a>", '<a href="', '">', "</a>", "<br>", "<span>"),
    *("<!channel>", "<@U012>", f"<@{USER}>", "@everyone", "https://", "https://e.com/", "<https://e.com|", "[a]("),
]
scraps = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
pieces = st.builds(str.__mul__, scraps, st.sampled_from([1, 1, 1, 1, 1, 40, 900]))
texts = st.lists(pieces, max_size=7)


def check_slack(written):
    got = formatted("slack", *written)
    assert utf16_size(got.json["text"]) <= 3000
    assert len(json.dumps(got.json["blocks"], ensure_ascii=False, separators=(",", ":"))) <= 12_000
    assert all(container["elements"] for container in got.json["blocks"][0]["elements"])
    for element in slack(*written):
        assert element.get("text") != ""
        assert not re.search(r"[\s<>|]", element.get("url", ""))
    if "<" not in "".join(written[::2]):
        assert "<" not in got.json["text"]
        assert {element["type"] for element in elements(got.json)} <= {"text", "link", "emoji"}


def check_teams(written):
    got = formatted("teams", *written)
    assert max(len(got.body), 2 * utf16_size(got.body.decode())) <= 28_000
    assert lines(got.json)
    assert all(line and all(run["text"] and "{{DATE(" not in run["text"] for run in line) for line in lines(got.json))


def check_discord(written):
    message = formatted("discord", *written).json
    assert 0 < utf16_size(message["content"].strip()) <= utf16_size(message["content"]) <= 2000
    literal = r"\\.|```.+?\n```|`[^`]+`|<https?://[^\s>]+>"
    markup = re.sub(literal, "", message["content"], flags=re.S)
    assert "`" not in markup
    assert (markup.count("~") % 4, markup.count("|") % 4, markup.count("[")) == (0, 0, markup.count("]()"))
    if "@" not in "".join(written[::2]):
        assert message["allowed_mentions"] == {"parse": []}


def check_telegram(written):
    got = formatted("telegram", *written)
    assert got.shown.strip()
    assert utf16_size(got.shown) <= 4096
    assert len(got.json["text"].encode()) <= 32_768
    assert {node.tag for node in tree(got.json["text"]).iter()} <= {"all", "a", "b", "i", "code", "pre"}


def check_viber(written):
    got = formatted("viber", *written)
    assert 0 < utf16_size(got.json["text"]) <= 7000
    assert len(got.body) <= 30_000


def check_signal(written):
    message = formatted("signal", *written).json
    words = re.sub(r"[*~`|]", "", message["message"]) if message["text_mode"] == "styled" else message["message"]
    assert 0 < len(words.encode()) <= 2000


@pytest.mark.parametrize("check", [check_slack, check_teams, check_discord, check_telegram, check_viber, check_signal])
@settings(max_examples=150)
@given(written=texts)
def test_any_markup_and_values_give_a_well_formed_message_within_the_limit(check, written):
    check(written)


@pytest.mark.parametrize("name", ["slack", "telegram", "viber", "signal"])
@given(value=scraps)
def test_any_value_shows_as_typed(name, value):
    assert formatted(name, "Is ", value, " here").shown == f"Is {value} here"
