"""Request bodies, read up to a limit."""

from collections.abc import AsyncIterator
from typing import Any, TypeVar

import msgspec
from fastapi import Depends, Request

from ..errors import AnchorscopeError

T = TypeVar("T", bound=msgspec.Struct)

_MOST_JSON_BYTES = 1 << 20


async def body_chunks(request: Request, limit: int, name: str) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise AnchorscopeError(
                f"{name}: it is past the limit of {limit:,} bytes. Is it the right file?"
            )
        yield chunk


async def read_body(request: Request, limit: int, name: str) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, limit, name)])


def json_body(kind: type[T]) -> Any:
    """A dependency that gives the body as a struct."""

    async def read(request: Request) -> T:
        try:
            content = await read_body(request, _MOST_JSON_BYTES, "The request")
            return msgspec.json.decode(content, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise AnchorscopeError(f"The request is not understood: {error}.") from error

    return Depends(read)


def body_schema(kind: type[msgspec.Struct]) -> dict[str, Any]:
    """`openapi_extra` for a route with a `json_body`."""
    schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
