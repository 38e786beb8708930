"""HTTP bodies: reading a request's up to a limit, and sending images in a response's."""

import json
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import msgspec
from fastapi import Depends, Request, Response

from ..errors import AnchorscopeError
from ..storage.thumbnails import Encoded

T = TypeVar("T", bound=msgspec.Struct)

_MAX_JSON_BYTES = 1 << 20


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
            content = await read_body(request, _MAX_JSON_BYTES, "The request")
            return msgspec.json.decode(content, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise AnchorscopeError(f"The request is not understood: {error}.") from error

    return Depends(read)


def body_schema(kind: type[msgspec.Struct]) -> dict[str, Any]:
    """`openapi_extra` for a route with a `json_body`."""
    defined = msgspec.json.schema(kind)["$defs"]

    def inlined(node: dict[str, Any]) -> Any:
        return defined[node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    schema = json.loads(json.dumps(defined[kind.__name__]), object_hook=inlined)
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def image_response(image: Encoded) -> Response:
    return Response(image.content, media_type=image.media_type)


def image_response_if_changed(
    request: Request, stamp: str, draw: Callable[[], Encoded]
) -> Response:
    """Send the image with `stamp` as its ETag, or only 304 to a browser that has it."""
    tag = f'"{stamp}"'
    is_cached = request.headers.get("if-none-match") == tag
    response = Response(status_code=304) if is_cached else image_response(draw())
    response.headers["ETag"] = tag
    return response


def multipart_response(images: Sequence[Encoded]) -> Response:
    """Send several images as the files of a form, which browsers have a parser for.

    A browser spends longer on a request than on decoding a thumbnail.
    """
    boundary = secrets.token_hex()
    parts = []
    for image in images:
        head = (
            f"--{boundary}\r\n"
            'Content-Disposition: form-data; name="image"; filename="image"\r\n'
            f"Content-Type: {image.media_type}\r\n\r\n"
        )
        parts += [head.encode(), image.content, b"\r\n"]
    return Response(
        b"".join([*parts, f"--{boundary}--\r\n".encode()]),
        headers={"Cache-Control": "no-store"},
        media_type=f"multipart/form-data; boundary={boundary}",
    )
