"""A selection as a file to download."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Annotated, Literal, get_args
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi import Query as Parameter
from fastapi.responses import StreamingResponse

from ...anchors.links import ANALYSIS_KEYS
from ...core.kept_objects import Keep, keeping, objects_to_keep
from ...core.query import Mode
from ...exports.kinds import KINDS, download, plan_of
from ...exports.offline.page import Embedder
from ...exports.options import FORMATS, TASKS, Options
from ...exports.subsets import ExportPlan
from ...render.overlay import Layer, parse_layers
from ..parameters import TAKES_QUERY, LazySelection
from ..work import long_response, run_long

router = APIRouter(prefix="/api/datasets/{name}", tags=["exports"])

_BLOCK = 1 << 20


def _subset_options(
    all_objects: bool = False,
    only_matching: bool = False,
    tiles: Annotated[bool, Parameter(description="Cut a subset into the recipe's tiles.")] = False,
    format: Annotated[str | None, Parameter(description=", ".join(FORMATS))] = None,
    task: Annotated[str | None, Parameter(description=", ".join(TASKS))] = None,
    val: Annotated[float | None, Parameter(description="The share of a new val split.")] = None,
    val_seed: int | None = None,
) -> Options:
    keep = objects_to_keep(all_objects, only_matching)
    return Options(keep=keep, tiled=tiles or None, format=format, task=task, val=val, seed=val_seed)


SubsetOptions = Annotated[Options, Depends(_subset_options)]


@router.get("/export/{kind}", openapi_extra=TAKES_QUERY, response_class=Response)
async def get_export(
    request: Request,
    selected: LazySelection,
    kind: Annotated[str, Path(description=", ".join(KINDS))],
    subset: SubsetOptions,
    mode: Mode | None = None,
    layers: Annotated[str | None, Parameter(description=", ".join(get_args(Layer)))] = None,
    limit: Annotated[int | None, Parameter(description="Cells on a contact sheet.")] = None,
) -> Response:
    """The selection as a file. JSON that needs a file for each split comes as a zip."""
    takes = KINDS[kind].takes if kind in KINDS else ()
    options = replace(
        subset,
        audited=not request.query_params.keys().isdisjoint(ANALYSIS_KEYS),
        view=request.url.query,
        # These two are also keys of the page's URL, which is sent whole. An HTML file has all of
        # the viewer's layers, and takes them with its view.
        mode=mode if "mode" in takes else None,
        layers=parse_layers(layers) if kind == "png" and layers is not None else None,
        limit=limit,
    )
    made = await run_long(request, lambda progress: download(selected(), kind, options, progress))
    name, media_type, file = made
    plain = re.sub(r"[^A-Za-z0-9.-]", "_", name)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}",
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(_blocks(file), headers=headers, media_type=media_type)


@router.get("/export/html/size", openapi_extra=TAKES_QUERY)
async def get_html_size(request: Request, selected: LazySelection) -> int:
    """The bytes that the HTML file would take, estimated."""
    page = Options(view=request.url.query)
    return await run_long(request, lambda told: Embedder(selected(), told, page).estimated_size())


@router.get("/export/subset/objects", openapi_extra=TAKES_QUERY)
def get_subset_objects(selected: LazySelection) -> dict[Keep, int]:
    """The objects in a subset: by default, with `all_objects`, and with `only_matching`."""
    selection = selected()
    return {keep: int(keeping(selection, keep).object_mask.sum()) for keep in get_args(Keep)}


@router.get("/export/subset/plan", response_model=ExportPlan, openapi_extra=TAKES_QUERY)
async def get_subset_plan(
    request: Request,
    selected: LazySelection,
    subset: SubsetOptions,
    kind: Literal["zip", "json"] = "zip",
) -> Response:
    """What a subset would hold, and what it would lack. Nothing is written."""
    return await long_response(
        request, lambda progress: plan_of(selected(), kind, subset, progress)
    )


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, _BLOCK), b"")
