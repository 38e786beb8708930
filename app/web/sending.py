"""Pictures as responses."""

import secrets
from collections.abc import Callable, Sequence

from fastapi import Request, Response

from ..dataset.thumbnails import Encoded


def send(picture: Encoded) -> Response:
    return Response(picture.content, media_type=picture.media_type)


def send_if_changed(request: Request, stamp: str, draw: Callable[[], Encoded]) -> Response:
    tag = f'"{stamp}"'
    known = request.headers.get("if-none-match") == tag
    response = Response(status_code=304) if known else send(draw())
    response.headers["ETag"] = tag
    return response


def as_form(pictures: Sequence[Encoded]) -> Response:
    """A browser spends longer on a request than on a thumbnail, and has a parser for these."""
    boundary, parts = secrets.token_hex(), []
    for picture in pictures:
        head = (
            f"--{boundary}\r\n"
            'Content-Disposition: form-data; name="picture"; filename="picture"\r\n'
            f"Content-Type: {picture.media_type}\r\n\r\n"
        )
        parts += [head.encode(), picture.content, b"\r\n"]
    return Response(
        b"".join([*parts, f"--{boundary}--\r\n".encode()]),
        headers={"Cache-Control": "no-store"},
        media_type=f"multipart/form-data; boundary={boundary}",
    )
