"""A selection as a file to download."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated, get_args
from urllib.parse import quote

from fastapi import APIRouter, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import StreamingResponse

from ...dataset.kept_objects import Keep, keeping, objects_to_keep
from ...dataset.query import KEYS, MATCHING_KEYS, Mode
from ...dataset.source import Progress
from ...render.overlay import Layer, parse_layers
from ...sharing.attachments import Attachment, attachment
from ...sharing.exports import KINDS
from ...sharing.offline.page import offline_size
from ...sharing.options import Options
from ...views.recipe import ANALYSIS_KEYS
from ..parameters import TAKES_QUERY, Analysis, Data, JoinedQuery
from ..work import run_long

router = APIRouter(prefix="/api/datasets/{name}", tags=["exports"])

_BLOCK = 1 << 20


@router.get("/export/{kind}", openapi_extra=TAKES_QUERY, response_class=Response)
async def get_export(
    request: Request,
    data: Data,
    query: JoinedQuery,
    analysis: Analysis,
    kind: Annotated[str, Path(description=", ".join(KINDS))],
    mode: Mode | None = None,
    layers: Annotated[str | None, Parameter(description=", ".join(get_args(Layer)))] = None,
    limit: Annotated[int | None, Parameter(description="Cells on a contact sheet.")] = None,
    all_objects: bool = False,
    only_matching: bool = False,
) -> Response:
    """The selection as a file. JSON that needs a file for each split comes as a zip."""
    given = request.query_params
    told = [key for key in KEYS if query.outcomes or key not in MATCHING_KEYS]
    options = Options(
        analysis,
        audited=any(key in given for key in ANALYSIS_KEYS),
        filter_text="&".join(f"{key}={value}" for key, value in given.multi_items() if key in told),
        view=request.url.query,
        mode=mode,
        # An HTML file has all of the viewer's layers, and takes them with its view.
        layers=None if layers is None or kind == "html" else parse_layers(layers),
        limit=limit,
        keep=objects_to_keep(all_objects, only_matching),
    )

    def work(progress: Progress) -> Attachment:
        return attachment(data.where(query), kind, options, progress)

    made = await run_long(request, work)
    headers = {"Content-Disposition": _disposition(made.name), "Content-Length": str(made.size)}
    return StreamingResponse(_blocks(made.file), headers=headers, media_type=made.media_type)


@router.get("/export/html/size", openapi_extra=TAKES_QUERY)
async def get_html_size(
    request: Request, data: Data, query: JoinedQuery, analysis: Analysis
) -> int:
    """The bytes that the HTML file would take, estimated."""
    return await run_long(
        request, lambda progress: offline_size(data.where(query), analysis.recipe, progress)
    )


@router.get("/export/subset/objects", openapi_extra=TAKES_QUERY)
def get_subset_objects(data: Data, query: JoinedQuery) -> dict[Keep, int]:
    """The objects in a subset: by default, with `all_objects`, and with `only_matching`."""
    selection = data.where(query).selection
    return {keep: int(keeping(selection, keep).object_flags.sum()) for keep in get_args(Keep)}


def _disposition(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9.-]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, _BLOCK), b"")
