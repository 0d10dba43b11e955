"""Reads requests' bodies, within limits."""

import asyncio
from typing import TypeVar

import msgspec
from fastapi import Request

from ..schema.errors import TooLarge
from ..schema.json_faults import misfit, not_json
from .problems import Malformed

T = TypeVar("T")

PATIENCE_SECONDS = 60


async def read_body(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"the body is larger than {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Malformed("a compressed body is not taken")
    body = bytearray()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise Malformed(f"the body did not arrive within {PATIENCE_SECONDS} seconds") from None
    return bytes(body)


def read_json(body: bytes, shape: type[T]) -> T:
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(body or b"{}", type=shape)
    except msgspec.ValidationError as error:
        raise misfit(error) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(not_json(body, error)) from None
    except RecursionError:
        raise Malformed("the JSON is nested too deeply") from None
