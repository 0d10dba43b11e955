import pytest

from tocsin.schema.errors import ConfigurationError
from tocsin.store.vault import Hasher, Keyring, Unopenable, new_key


def test_an_envelope_opens_only_in_its_own_row_and_unchanged():
    keyring = Keyring(new_key())
    envelope = keyring.seal(b"content", b"row 1")
    assert keyring.open(envelope, b"row 1") == b"content"
    changed = [envelope[:n] + bytes([envelope[n] ^ 1]) + envelope[n + 1 :] for n in range(len(envelope))]
    for bad, row in [(envelope, b"row 2"), (envelope[:10], b"row 1"), *((bad, b"row 1") for bad in changed)]:
        with pytest.raises(Unopenable):
            keyring.open(bad, row)


def test_no_two_envelopes_share_a_key_and_nonce():
    key = new_key()
    keyrings = [Keyring(key), Keyring(key)]
    assert len({keyring.seal(b"same", b"row")[-20:] for keyring in keyrings for _ in range(100)}) == 200


def test_the_first_key_seals_and_every_key_opens():
    old, new = new_key(), new_key()
    both = Keyring(f"{new}, {old}")
    assert both.open(Keyring(old).seal(b"before", b""), b"") == b"before"
    assert Keyring(new).open(both.seal(b"after", b""), b"") == b"after"
    with pytest.raises(Unopenable, match="is not in TOCSIN_KEYS"):
        Keyring(old).open(both.seal(b"after", b""), b"")


@pytest.mark.parametrize("setting", ["", "hunter2", "é", f"{new_key()},"], ids=range(4))
def test_a_bad_key_is_refused(setting):
    with pytest.raises(ConfigurationError, match="is not 32 bytes"):
        Keyring(setting)


def test_hashes_depend_on_the_key_and_on_where_the_parts_divide():
    one, other = Hasher(b"1" * 32), Hasher(b"2" * 32)
    assert one.of("a", "bc") == Hasher(b"1" * 32).of("a", "bc")
    assert len({one.of("a", "bc"), one.of("ab", "c"), other.of("a", "bc")}) == 3
