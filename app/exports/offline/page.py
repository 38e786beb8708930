"""The explorer's own template, styles and modules, put into one file with the data."""

import secrets
from dataclasses import asdict, dataclass, replace
from datetime import date
from urllib.parse import parse_qsl, urlencode

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader

from ...anchors.audit.analysis import Recipes, audit_of
from ...anchors.audit.report import AuditView, audit_view
from ...anchors.frameworks import Snippet, export_snippet
from ...anchors.links import ANALYSIS_KEYS, recipe_link
from ...anchors.recipe import Recipe
from ...browse.overview import describe
from ...browse.page import data_url, explorer_context, logo_url, module_texts, styles
from ...core.packing import deflated
from ...core.query import is_query_key
from ...core.ranges import ASPECTS, SIZES, Range
from ...core.selection import Selection
from ...core.splits import Rows
from ...errors import OutputError
from ...formats.export_names import without_paths
from ...progress import Progress, no_progress
from ...storage.cores import all_cores
from ...words import counted
from ..options import Export, Options, filter_text
from .contents import Held, hold

MAX_PHOTOS = 2_000
MAX_PACKED = 20_000  # of CIFAR or MNIST
_SAMPLED = 8  # images, for an estimate
# The file holds only what passed the filter, in its order, under one recipe.
_ALREADY_APPLIED = (*ANALYSIS_KEYS, "report", "fit", "max_shapes")
_OF_AN_IMAGE = ("item", "object", "other", "anchor", "zoom", "x", "y")
_NEEDS_A_SERVER = (
    "saved",
    "trial",
    "sample",
    "by",
    "group",
    "caption",
    "tab",
    "predictions",
    "prediction",
    "nms",
    "nms_across",
    "kind",
    "from",
    "ranking",
    "balance",
    "token",
    "version",
)

_templates = Environment(loader=PackageLoader("anchorscope.templates", "."), autoescape=True)


@dataclass(frozen=True)
class Contents:
    """The data from which the page answers in place of a server."""

    held: list[Held]  # in the order of the export
    object_order: list[str]  # the IDs of the objects that passed its filter
    audit: AuditView | None
    snippet: Snippet
    ranges: dict[str, dict[str, Range]]  # the named ones, by filter


@dataclass(frozen=True)
class Offline:
    view: str  # the query that the page opens with
    recipe: str
    contents: str  # `Contents`, deflated
    images: list[str | None]


def html_export(selection: Selection, options: Options, progress: Progress) -> Export:
    """Put every image of the selection into one page."""
    recipe = Recipes.of(selection.workspace).recipe
    view = _opening_view(selection, options)
    items = _items(selection)
    if selection.index.has_objects:
        audit_of(selection.workspace, lambda step, _: progress(step, 0))
    sample: dict[int, Held] = {}
    if options.report_size:
        sample = _sample(selection, items, recipe)
        options.report_size(_estimated_size(selection, recipe, list(sample.values())))

    def hold_once(item: int) -> Held:
        return sample.get(item) or hold(selection, item, recipe)

    held = []
    with all_cores() as pool:
        for each in pool.map(hold_once, items.tolist()):
            held.append(each)
            progress("packing images", len(held) / len(items))
    page = _page(selection, recipe, view, held)
    return Export({"": lambda file: file.write(page)}, _missing(held))


def offline_size(selection: Selection, progress: Progress = no_progress) -> int:
    """Estimate the file's bytes from a few of its images."""
    items, recipe = _items(selection), Recipes.of(selection.workspace).recipe
    if selection.index.has_objects:
        audit_of(selection.workspace, progress)
    return _estimated_size(selection, recipe, list(_sample(selection, items, recipe).values()))


def _sample(selection: Selection, items: Rows, recipe: Recipe) -> dict[int, Held]:
    """Pack a few images from all through the selection, by their rows."""
    places = np.unique(np.linspace(0, len(items) - 1, _SAMPLED).astype(int))
    return {item: hold(selection, item, recipe) for item in items[places].tolist()}


def _estimated_size(selection: Selection, recipe: Recipe, sample: list[Held]) -> int:
    empty = len(_page(selection, recipe, {}, []))
    with_sample = len(_page(selection, recipe, {}, sample))
    return empty + (with_sample - empty) * len(selection.items) // len(sample)


def _items(selection: Selection) -> Rows:
    items = selection.items
    most = MAX_PHOTOS if selection.index.pixels is None else MAX_PACKED
    if not 0 < len(items) <= most:
        remedy = "Narrow" if len(items) else "Widen"
        raise OutputError(
            f"The filter selects {counted(len(items), 'image')}, and one HTML file holds from 1 "
            f"to {most:,}. {remedy} the filter."
        )
    return items


def _opening_view(selection: Selection, options: Options) -> dict[str, str]:
    """Return the URL's keys that the page opens with: the grid, if its image is filtered out."""
    index = selection.index
    view = dict(parse_qsl(options.view))
    item = options.item_id
    if options.object_id is not None:
        row = index.object_row(options.object_id, None if item is None else index.item_row(item))
        item = index.item_id(int(index.object_items[row]))
    layers = None if options.layers is None else ",".join(options.layers) or "none"
    given = {"item": item, "object": options.object_id, "layers": layers, "mode": options.mode}
    view |= {key: value for key, value in given.items() if value is not None}
    if "item" in view and not selection.item_mask[index.item_row(view["item"])]:
        view = {key: value for key, value in view.items() if key not in _OF_AN_IMAGE}
    return {
        key: value
        for key, value in view.items()
        if not (is_query_key(key) or key in _ALREADY_APPLIED + _NEEDS_A_SERVER)
    }


def _origin(selection: Selection) -> str:
    text = filter_text(selection.query)
    whole = counted(len(selection.index.items), "image")
    part = (
        f"all {whole}"
        if len(selection.items) == len(selection.index.items)
        else f"{len(selection.items):,} of {whole}"
    )
    chosen = f", chosen by {without_paths(text)}" if text else ""
    if selection.workspace.predictions and selection.query.outcomes:
        chosen += f", for the predictions of {selection.workspace.predictions.name}"
    today = date.today()
    name = selection.workspace.name
    return f"This file holds {part} of {name}{chosen}. It was made on {today.day} {today:%B %Y}."


def _missing(held: list[Held]) -> list[str]:
    count = sum(each.image is None for each in held)
    return [f"{counted(count, 'image')} could not be included."] if count else []


def _page(selection: Selection, recipe: Recipe, view: dict[str, str], held: list[Held]) -> bytes:
    index = selection.index
    link = recipe_link(recipe)
    changes = [each for each in link.set if not each.startswith("about.")]  # which can name a file
    whole = describe(selection.workspace)
    counts = zip(whole.categories, selection.category_counts(), strict=True)
    dataset = replace(
        whole,
        categories=[replace(category, count=count) for category, count in counts],
        version="",
        items=len(selection.items),
        objects=len(selection.objects),
        has_attributes=False,
        findings={},
        predictions=None,
        notices=[_origin(selection), *_missing(held)],
    )
    contents = Contents(
        held=[replace(each, image=None) for each in held],
        object_order=index.objects["id"].take(selection.objects).to_pylist(),
        audit=audit_view(selection) if index.has_objects else None,
        snippet=export_snippet(recipe),
        ranges={"size": SIZES, "aspect": ASPECTS},
    )
    offline = Offline(
        view=urlencode(view),
        recipe=urlencode([("recipe", link.recipe), *(("set", each) for each in changes)]),
        contents=deflated(msgspec.json.encode(contents), level=9),
        images=[each.image for each in held],
    )
    access = {"can_write": False, "share_token": None}
    context = explorer_context(
        selection.workspace,
        dataset=asdict(dataset),
        root="",
        access=access,
        offline=asdict(offline),
    )
    imports = {
        name: data_url(text.encode(), "text/javascript") for name, text in module_texts().items()
    }
    html = _templates.get_template("offline.html").render(
        context,
        nonce=secrets.token_urlsafe(16),
        datasets={},
        imports=imports,
        styles=styles(),
        logo=logo_url(),
    )
    return html.encode()
