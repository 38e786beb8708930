"""The HTML pages."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from ..anchors.attached import Models
from ..anchors.links import recipe_pairs
from ..anchors.recipes import DEFAULT_PRESET
from ..browse.assets import assets_version
from ..browse.counts import selection_view
from ..browse.page import explorer_context, head_start, page_setup
from ..checks.report import checked_so_far, revalidate
from ..core.selection import select
from ..edits.history import EditCount, readable_count, with_readable_edits
from ..errors import NotFoundError
from ..evaluation.results.store import with_chosen
from ..formats.downloads.known import KNOWN
from ..saved.authors import own_name
from ..saved.database import revision
from ..words import readable
from ..workspace import Workspace
from .home import card
from .parameters import OpenDatasets
from .templating import html_page, joined_assets, root_of, templates
from .tokens import Role

_NOTEBOOKS = (
    "http://localhost:* http://127.0.0.1:* https://localhost:* https://127.0.0.1:* "
    "vscode-webview: vscode-file:"  # a cell's output in VS Code, and the window around it
)


@dataclass(frozen=True)
class Permissions:
    """What the visitor may do, and what a link that they share must carry."""

    can_write: bool
    share_token: str | None
    share_origin: str | None
    can_review: bool  # flag and reply, as those who can write may too
    default_name: str | None  # of the visitor, if they need not give one


@dataclass(frozen=True)
class PageEdits(EditCount):
    can_edit: bool
    original: bool  # the page shows the source, without the edits


router = APIRouter(include_in_schema=False)


def _page(request: Request, template: str, context: dict[str, Any], status: int = 200) -> Response:
    framers = "'self'" if request.app.state.share_token else f"'self' {_NOTEBOOKS}"
    if notebook := getattr(request.state, "notebook", None):
        framers = notebook.framers
    names = request.app.state.catalogue.names if _role(request) >= Role.READER else []
    links = {name: f"{root_of(request)}/d/{quote(name, safe='')}" for name in names}
    return html_page(request, template, context | {"datasets": links}, framers, status)


def prepare_page() -> None:
    """Do what the first visit to any dataset would otherwise wait for."""
    for template in ("base.html", "explorer.html"):
        templates.get_template(template)
    page_setup(DEFAULT_PRESET)
    joined_assets(assets_version())


def prepare(workspace: Workspace) -> None:
    """Do likewise for one dataset."""
    selection_view(select(workspace))
    checked_so_far(workspace)


def refusal(request: Request, message: str, status: int, for_programs: str = "") -> Response:
    """Return an error as a page for a browser, and as JSON for any other client."""
    message = readable(message)
    if "text/html" in request.headers.get("accept", ""):
        context = {"message": message, "asks_for_token": status == 401}
        return _page(request, "refusal.html", context, status)
    return JSONResponse({"detail": f"{message} {for_programs}".rstrip()}, status)


def _role(request: Request) -> Role:
    # The guard refuses some requests before they have one.
    return getattr(request.state, "role", Role.STRANGER)


def _is_own_request(request: Request) -> bool:
    """Whether no other site led here. Over plain HTTP, browsers leave out the header."""
    default = "cross-site" if request.cookies else "none"
    return request.headers.get("sec-fetch-site", default) in ("none", "same-origin")


@router.get("/")
def first_dataset(request: Request, catalogue: OpenDatasets) -> Response:
    root = root_of(request)
    query = f"?{request.url.query}" if request.url.query else ""
    return RedirectResponse(f"{root}/d/{quote(catalogue.names[0], safe='')}{query}")


@router.get("/datasets")
def home(request: Request, catalogue: OpenDatasets) -> Response:
    cards = [card(with_readable_edits(catalogue.get(name))) for name in catalogue.names]
    setup = {"root": root_of(request), "can_write": _role(request) is Role.WRITER}
    return _page(request, "home.html", {"cards": cards, "page": setup})


@router.get("/d/{name}")
def explorer(
    request: Request,
    catalogue: OpenDatasets,
    name: str,
    version: str | None = None,
    predictions: str | None = None,
    baseline: str | None = None,
    model: str | None = None,
    versus_model: str | None = None,
    original: bool = False,
) -> Response:
    can_write = _role(request) is Role.WRITER
    if can_write and name in KNOWN and not catalogue.answers_to(name) and _is_own_request(request):
        name = catalogue.open_download(KNOWN[name])
    workspace = catalogue.get(name, version)
    try:
        workspace = catalogue.with_models(workspace, model, versus_model)
    except NotFoundError:  # the page itself says that the model is gone
        workspace = catalogue.with_models(workspace)
    if can_write:
        catalogue.stop_other_models(workspace)
    with suppress(NotFoundError):  # and likewise of a run
        workspace = with_chosen(workspace, predictions, None)
    with suppress(NotFoundError):
        workspace = with_chosen(workspace, None, baseline)
    if (models := workspace.attached(Models)) and request.query_params.keys().isdisjoint(
        ("recipe", "set")
    ):
        # The page keeps its recipe in the URL, so the model's own is put there.
        pairs = [
            *request.query_params.multi_items(),
            *recipe_pairs(models.model.recipe, None, None),
        ]
        return RedirectResponse(f"{root_of(request)}/d/{quote(name, safe='')}?{urlencode(pairs)}")
    state = request.app.state
    can_review, author = (
        _role(request) >= Role.REVIEWER,
        own_name() if request.state.is_host else None,
    )
    access = vars(Permissions(can_write, state.share_token, state.share_origin, can_review, author))
    edits = vars(
        PageEdits(**vars(readable_count(workspace)), can_edit=can_write, original=original)
    )
    workspace = workspace if original else with_readable_edits(workspace)
    revalidate(workspace)
    checked = vars(checked_so_far(workspace))
    context = explorer_context(
        workspace,
        root=root_of(request),
        access=access,
        checked=checked,
        edits=edits,
        revision=revision(),
    )
    if not request.url.query:
        context["first_requests"], tiles = head_start(workspace)
        context["page"]["first_tiles"] = msgspec.to_builtins(tiles)
    return _page(request, "explorer.html", context)
