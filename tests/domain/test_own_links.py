"""Each recipient's link goes where the template's author put it, and into nobody else's URL."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain.addresses import Channel
from tocsin.domain.deliveries import Addressee
from tocsin.domain.messages import PREFERENCES_URL, Content, event_variables
from tocsin.domain.own_links import Pass, has_placeholder, pass_for, with_link
from tocsin.domain.preferences import Topic
from tocsin.domain.templating import Variables, compiled, plain
from tocsin.store.passes import Links, read_pass
from tocsin.store.vault import Hasher
from tocsin.testing.samples import checked, event

LINK = "https://tocsin.example/p/own"


def filled(source, value="", html=False, url=LINK):
    text = compiled(source, html=html).render(Variables(event_variables(event(data={"v": value}))))
    content = Content(html=plain(text)) if html else Content(body=text)
    assert has_placeholder(content)
    return with_link(content, url).html if html else plain(with_link(content, url).body)


@pytest.mark.parametrize(
    ("source", "html"),
    [
        *((source, False) for source in ("@", "Stop: @.\nOr <@>", "配信停止：@", "[stop](@)", "https://a.example/ @")),
        *((source, True) for source in ('<a title=">" href="@">@</a>', '<style>a{}</style><p>See <A\nHREF="@">it')),
    ],
)
def test_the_link_goes_where_the_author_put_it_or_else_nothing_does(source, html):
    template = source.replace("@", "{{ preferences_url }}")
    assert filled(template, html=html) == source.replace("@", LINK)
    assert filled(template, html=html, url="") == source.replace("@", "")


@pytest.mark.parametrize(
    ("source", "value", "html"),
    [
        ("{{ data.v }}", "https://other.example/?u=@", False),
        ("{{ data.v }}", "other.example#@", False),
        ("{{ data.v }}", "see<https://other.example/?u= @ @>", False),
        ("{{ data.v }}", "@/https://other.example/?u=@", False),
        ("https://other.example/?q={{ data.v }}", "@", False),
        ("{{ data.v }}", "https://other.example/?u=@", True),
        ('<img src="{{ data.v }}">', "@", True),
        ('<img src="https://other.example/?q={{ data.v }}">', '> href="@" @', True),
        ('<a href="{{ data.v }}">x</a>', "https://other.example/ @", True),
        ("<img src='https://other.example/?q={{ data.v }}'>", " href=@ ", True),
        ("<style>p { background: url('https://other.example/{{ data.v }}') }</style>", " @ ", True),
    ],
)
def test_data_cannot_put_the_link_into_another_url(source, value, html):
    result = filled(source, value.replace("@", PREFERENCES_URL), html)
    assert LINK not in result.removeprefix(LINK)


def test_a_messages_own_link_is_replaced_only_if_it_is_the_placeholder():
    assert with_link(Content(link=PREFERENCES_URL), LINK).link == LINK
    assert with_link(Content(link=PREFERENCES_URL), "").link is None
    assert LINK not in with_link(Content(link=f"https://other.example/?u={PREFERENCES_URL}"), LINK).link


@given(
    st.lists(
        st.sampled_from(["", " ", "a ", f" {PREFERENCES_URL} ", " " + PREFERENCES_URL[:9], PREFERENCES_URL[9:] + " "])
    )
)
def test_markup_and_values_keep_their_places(pieces):
    body = with_link(Content(body=tuple(pieces)), LINK).body
    assert (len(body), plain(body)) == (len(pieces), "".join(pieces).replace(PREFERENCES_URL, LINK))
    assert all(new == old for new, old in zip(body, pieces, strict=True) if old == "a ")


def test_an_address_that_an_event_names_beside_a_person_does_not_get_their_link():
    def holder(channel=Channel.EMAIL, **addressee):
        held = pass_for("acme", channel, Addressee("a@x.org", topic=Topic(), **addressee), b"hash")
        return held.person or held.endpoint

    assert holder(owner="ada") == holder(owner="ada", person="ada", listing=(1,)) == "ada"
    assert holder(owner="ada", person="ada") == holder() == holder(owner="a" * 300) == b"hash"
    assert holder(Channel.PUSH, owner="ada") == b"hash"  # such as an ntfy topic that is spelt like her chat id
    assert holder(Channel.PUSH, owner="ada", person="ada", listing=(1,)) == "ada"


@pytest.mark.parametrize("holder", [("ada@example.com", None), (None, bytes(16)), ("a" * 256, None)])
def test_a_link_is_always_the_same_shows_nothing_and_cannot_be_altered(holder):
    hasher, held = Hasher(b"k" * 32), Pass("t" * 64, *holder, Channel.EMAIL, "c" * 128)
    url = Links(hasher, "https://bücher.example/a").to(held)
    page, _, token = url.rpartition("/")
    assert (page, read_pass(hasher, token)) == ("https://xn--bcher-kva.example/a/p", held)
    assert url == Links(Hasher(b"k" * 32), "https://bücher.example/a").to(held)
    assert len(url) < 900
    assert b"ada" not in base64.urlsafe_b64decode(token + "==")
    assert read_pass(Hasher(b"x" * 32), token) is None
    assert {read_pass(hasher, bad) for bad in ("", "é", "a", token[:-4], token[1:], token.swapcase())} == {None}


def test_check_warns_of_a_link_that_has_nowhere_to_lead():
    config = {"tenants": {"acme": {"templates": {"t": {"channels": {"sms": {"body": "{{ preferences_url }}"}}}}}}}
    [warning] = checked(config)[1]
    assert "templates.t: preferences_url will be empty" in warning
    assert checked(config | {"public_url": "https://tocsin.example"})[1] == []
