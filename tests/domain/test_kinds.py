import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain.kinds import KindIndex, is_pattern


@pytest.mark.parametrize(
    ("pattern", "fits", "misses"),
    [
        ("disk.full", ["disk.full"], ["disk", "disk.full.root", "Disk.full"]),
        ("disk.*", ["disk.full", "disk.slow"], ["disk", "disk.full.root", "net.down"]),
        ("disk.>", ["disk.full", "disk.full.root"], ["disk"]),
        ("*.full", ["disk.full"], ["full", "a.b.full"]),
        ("*", ["disk", "disk.full.root"], []),
    ],
)
def test_patterns(pattern, fits, misses):
    index = KindIndex([(pattern, "found")])
    assert [kind for kind in fits + misses if index.find(kind)] == fits


@pytest.mark.parametrize("text", ["", "disk.", ".disk", "disk*", "disk.>.x", "a b", "disk.**"])
def test_what_is_not_a_pattern(text):
    assert not is_pattern(text)


@given(
    st.lists(st.from_regex(r"([ab*]\.){1,3}[ab*>]", fullmatch=True), max_size=8),
    st.from_regex(r"([ab]\.){0,4}[ab]", fullmatch=True),
)
def test_the_index_agrees_with_trying_every_pattern(patterns, kind):
    expected = [p for p in patterns if re.fullmatch(p.replace(".", r"\.").replace("*", r"\w").replace(">", ".+"), kind)]
    assert sorted(KindIndex((p, p) for p in patterns).find(kind)) == sorted(expected)
