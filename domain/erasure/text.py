"""Finds addresses within text. They are known only by their hashes, so it asks about whatever could be one."""

import re
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import phonenumbers

from ..addresses import endpoint_of

# Given an endpoint, and whether it is surely an address of somebody's: a run of digits may be an order's number.
IsAddress = Callable[[str, bool], bool]

_URL = re.compile(r"https?://[^\s\"'<>]+", re.I)
_MAILBOX = re.compile(r"(?<![\w.+'-])([\w.+'-]+)(@|%40)([\w.-]*\w)")
_TOKEN = re.compile(r"(?<![\w:-])[\w:-]{16,}")  # of a device, or a pager's key
_FIGURES = re.compile(r"\d(?:[ ().\xa0-]{0,3}\d){7,}")  # far quicker to search for, since it starts with a digit
_NUMBER = re.compile(rf"(?:\+ ?)?\(?{_FIGURES.pattern}")
_DIGITS = re.compile(r"\d+")
_LEAST_DIGITS, _MOST_DIGITS = 8, 17
_MOST_GROUPS = 12  # of digits; more are a table of figures


class Redactor:
    def __init__(self, is_address: IsAddress, region: str | None, stand_in: str) -> None:
        self._is_address, self._stand_in = is_address, stand_in
        self._country = phonenumbers.country_code_for_region(region) if region else None

    def __call__(self, text: str) -> str:
        """The same object, if there is nothing to take out."""
        new = _URL.sub(self._url, text) if "://" in text else text
        new = _MAILBOX.sub(self._mailbox, new) if "@" in new or "%40" in new else new
        new = _TOKEN.sub(self._token, new)
        new = _NUMBER.sub(self._number, new) if _FIGURES.search(new) else new
        return text if new == text else new

    def _url(self, found: re.Match[str]) -> str:
        for url in (found[0], found[0].rstrip(".,;:!?)]")):
            if self._is_address(endpoint_of(url), False):
                return self._stand_in + found[0][len(url) :]
        return found[0]

    def _mailbox(self, found: re.Match[str]) -> str:
        name = found[1].lstrip(".'-")
        is_one = self._is_address(f"{name}@{found[3]}".lower(), True)
        return found[1].removesuffix(name) + self._stand_in if is_one else found[0]

    def _token(self, found: re.Match[str]) -> str:
        readings = {found[0], found[0].rstrip(":"), found[0].partition(":")[2]}  # it may start with its provider
        return self._stand_in if any(self._is_address(token, False) for token in readings if token) else found[0]

    def _number(self, found: re.Match[str]) -> str:
        """Other figures can stand right beside it."""
        text, groups = found[0], list(_DIGITS.finditer(found[0]))
        for first, last in combinations_with_replacement(range(min(len(groups), _MOST_GROUPS)), 2):
            start, end = groups[first].start() if first else 0, groups[last].end()
            is_sure = text[start] == "+" and end == len(text)
            if any(self._is_address(number, is_sure) for number in self._readings(text[start:end])):
                return text[:start] + self._stand_in + _NUMBER.sub(self._number, text[end:])
        return text

    def _readings(self, text: str) -> Iterator[str]:
        digits = "".join(_DIGITS.findall(text.replace("(0)", "")))
        if _LEAST_DIGITS <= len(digits) <= _MOST_DIGITS:
            yield f"+{digits.lstrip('0')}"
            if self._country and text[0] != "+":
                yield from {f"+{self._country}{digits}", f"+{self._country}{digits[1:]}"}  # less a trunk prefix
