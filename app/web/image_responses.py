"""Images as responses."""

import secrets
from collections.abc import Callable, Sequence

from fastapi import Request, Response

from ..storage.thumbnails import Encoded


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
