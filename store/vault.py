"""Encryption and keyed hashes for everything that PostgreSQL holds."""

import hashlib
import hmac
import itertools
import secrets
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from ..domain.addresses import destination_of
from ..domain.base64url import from_base64url, to_base64url
from ..schema.errors import ConfigurationError, Unavailable

ID_BYTES = 16

# An envelope is: version (1 byte), key id (4), salt (12), counter (6), ciphertext and tag. The salt derives a
# key for one process alone, so a counter is a safe nonce. Random nonces would wear a key out within days.
_VERSION = b"\x01"
_KEY_ID, _SALT, _COUNTER = slice(1, 5), slice(5, 17), slice(17, 23)
HEADER_BYTES = _COUNTER.stop
_NONCE_PADDING = bytes(6)
_KEY_BYTES = 32


class Unopenable(Unavailable):
    """The key is not in TOCSIN_KEYS, or the envelope was changed or moved to another row."""


def new_key() -> str:
    return to_base64url(secrets.token_bytes(_KEY_BYTES))


class Keyring:
    """The keys of TOCSIN_KEYS. The first one seals; all of them open."""

    def __init__(self, setting: str) -> None:
        keys = [_read_key(text, number) for number, text in enumerate(setting.split(","), 1)]
        self._keys = {_key_id(key): key for key in keys}
        self._cipher = lru_cache(maxsize=1024)(self._derive)
        self.ids = [id.hex() for id in self._keys]
        self.prefix = _VERSION + _key_id(keys[0])  # of all that it seals
        self._header = self.prefix + secrets.token_bytes(12)
        self._sealer = self._derive(self._header)
        self._counter = itertools.count()
        self.link_keys = [hmac.digest(key, b"links to incidents", "sha256") for key in keys]  # the first one signs

    def seal(self, plaintext: bytes, row: bytes) -> bytes:
        counter = next(self._counter).to_bytes(6)
        return self._header + counter + self._sealer.encrypt(_NONCE_PADDING + counter, plaintext, row)

    def open(self, envelope: bytes, row: bytes) -> bytes:
        cipher = self._cipher(envelope[: _SALT.stop])
        try:
            return cipher.decrypt(_NONCE_PADDING + envelope[_COUNTER], envelope[_COUNTER.stop :], row)
        except (InvalidTag, ValueError):
            raise Unopenable("the stored content is damaged") from None

    def has_keys_of(self, *envelopes: bytes | None) -> bool:
        return all(envelope is None or envelope[_KEY_ID] in self._keys for envelope in envelopes)

    def _derive(self, header: bytes) -> AESGCM:
        key = self._keys.get(header[_KEY_ID])
        if key is None or not header.startswith(_VERSION):
            raise Unopenable(f"the key {key_id_of(header)} is not in TOCSIN_KEYS")
        return AESGCM(hmac.digest(key, header, "sha256"))


class Hasher:
    """Ids and blind indexes: stable, and useless for guessing to anyone without the key."""

    def __init__(self, key: bytes) -> None:
        self._start = hashlib.blake2b(key=key, digest_size=ID_BYTES)
        # A link must outlive the keys of TOCSIN_KEYS, as this one does.
        self.link_cipher = AESSIV(hmac.digest(key, b"links", "sha512"))
        self.journal_cipher = AESSIV(hmac.digest(key, b"journal", "sha512"))  # and so must an entry of the journal
        self.whole_provider = self.of("destination", "")
        self.endpoint = lru_cache(maxsize=4096)(lambda endpoint: self.of("endpoint", endpoint))
        self.destination = lru_cache(maxsize=4096)(
            lambda channel, endpoint: self.of("destination", destination_of(channel, endpoint))
        )

    def of(self, *parts: str) -> bytes:
        """The first part names the purpose. 0xFF separates them, since UTF-8 never holds it."""
        return self.of_bytes(b"\xff".join([part.encode() for part in parts]))

    def key(self, tenant: str, key: str) -> bytes:
        return self.of("key", tenant, key)

    def of_bytes(self, content: bytes) -> bytes:
        state = self._start.copy()
        state.update(content)
        return state.digest()


def split_ids(joined: bytes) -> list[bytes]:
    return [joined[start : start + ID_BYTES] for start in range(0, len(joined), ID_BYTES)]


def key_id_of(envelope: bytes) -> str:
    return envelope[_KEY_ID].hex()


def _key_id(key: bytes) -> bytes:
    return hmac.digest(key, b"key id", "sha256")[:4]


def _read_key(text: str, number: int) -> bytes:
    try:
        key = from_base64url(text.strip())
    except ValueError:
        key = b""
    if len(key) != _KEY_BYTES:
        raise ConfigurationError(f"TOCSIN_KEYS: key {number} is not 32 bytes in base64; `tocsin keygen` makes one")
    return key
