"""Images as responses."""

import secrets
from collections.abc import Callable, Sequence

from fastapi import Request, Response

from ..dataset.thumbnails import Encoded


def send(image: Encoded) -> Response:
    return Response(image.content, media_type=image.media_type)


def send_if_changed(request: Request, stamp: str, draw: Callable[[], Encoded]) -> Response:
    tag = f'"{stamp}"'
    known = request.headers.get("if-none-match") == tag
    response = Response(status_code=304) if known else send(draw())
    response.headers["ETag"] = tag
    return response


def as_form(images: Sequence[Encoded]) -> Response:
    """A browser spends longer on a request than on a thumbnail, and has a parser for these."""
    boundary, parts = secrets.token_hex(), []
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
