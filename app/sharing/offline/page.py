"""The explorer's own template, styles and modules, put into one file with the data."""

import secrets
from dataclasses import asdict, replace
from datetime import date
from urllib.parse import parse_qsl, urlencode

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader

from ...anchors.audit.analysis import audit_of
from ...anchors.frameworks import export_snippet
from ...anchors.recipe import Recipe
from ...dataset.cores import all_cores
from ...dataset.dataset import Dataset
from ...dataset.query import KEYS
from ...dataset.ranges import ASPECTS, SIZES
from ...dataset.source import Progress, no_progress
from ...dataset.splits import Rows
from ...errors import OutputError
from ...formats.export_names import without_paths
from ...views.assets import data_url, logo_url, module_texts, styles
from ...views.audit import audit_view
from ...views.overview import describe
from ...views.packing import deflated
from ...views.recipe import ANALYSIS_KEYS, recipe_link
from ...views.setup import explorer_context
from ...words import counted
from ..options import Export, Options
from .contents import Held, hold

MAX_PHOTOS = 2_000
MAX_PACKED = 20_000  # of CIFAR or MNIST
_SAMPLED = 8  # images, for an estimate
# The file holds only what passed the filter, in its order, under one recipe.
_ALREADY_APPLIED = (*KEYS, *ANALYSIS_KEYS, "report", "fit", "max_shapes")
_OF_AN_IMAGE = ("item", "object", "other", "anchor", "zoom", "x", "y")
_NEEDS_A_SERVER = (
    "saved",
    "trial",
    "sample",
    "by",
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


def html_export(data: Dataset, options: Options, progress: Progress) -> Export:
    """Put every image of the selection into one page."""
    recipe = options.analysis.recipe
    view = _opening_view(data, options)
    items = _items(data)
    if data.index.has_objects:
        audit_of(data.index, recipe, lambda step, _: progress(step, 0))
    sample: dict[int, Held] = {}
    if options.report_size:
        sample = _sample(data, items, recipe)
        options.report_size(_estimated_size(data, recipe, list(sample.values())))

    def hold_once(item: int) -> Held:
        return sample.get(item) or hold(data, item, recipe)

    held = []
    with all_cores() as pool:
        for each in pool.map(hold_once, items.tolist()):
            held.append(each)
            progress("packing images", len(held) / len(items))
    page = _page(data, recipe, view, options.filter_text, held)
    return Export({"": lambda file: file.write(page)}, _missing(held))


def offline_size(data: Dataset, recipe: Recipe, progress: Progress = no_progress) -> int:
    """Estimate the file's bytes from a few of its images."""
    items = _items(data)
    if data.index.has_objects:
        audit_of(data.index, recipe, progress)
    return _estimated_size(data, recipe, list(_sample(data, items, recipe).values()))


def _sample(data: Dataset, items: Rows, recipe: Recipe) -> dict[int, Held]:
    """Pack a few images from all through the selection, by their rows."""
    places = np.unique(np.linspace(0, len(items) - 1, _SAMPLED).astype(int))
    return {item: hold(data, item, recipe) for item in items[places].tolist()}


def _estimated_size(data: Dataset, recipe: Recipe, sample: list[Held]) -> int:
    empty = len(_page(data, recipe, {}, "", []))
    with_sample = len(_page(data, recipe, {}, "", sample))
    return empty + (with_sample - empty) * len(data) // len(sample)


def _items(data: Dataset) -> Rows:
    items = data.selection.items
    most = MAX_PHOTOS if data.index.pixels is None else MAX_PACKED
    if not 0 < len(items) <= most:
        remedy = "Narrow" if len(items) else "Widen"
        raise OutputError(
            f"The filter selects {counted(len(items), 'image')}, and one HTML file holds from 1 "
            f"to {most:,}. {remedy} the filter."
        )
    return items


def _opening_view(data: Dataset, options: Options) -> dict[str, str]:
    """Return the URL's keys that the page opens with: the grid, if its image is filtered out."""
    index = data.index
    view = dict(parse_qsl(options.view))
    item = options.item_id
    if options.object_id is not None:
        row = index.object_row(options.object_id, None if item is None else index.item_row(item))
        item = index.item_id(int(index.object_items[row]))
    layers = None if options.layers is None else ",".join(options.layers) or "none"
    given = {"item": item, "object": options.object_id, "layers": layers, "mode": options.mode}
    view |= {key: value for key, value in given.items() if value is not None}
    if "item" in view and not data.selection.item_flags[index.item_row(view["item"])]:
        view = {key: value for key, value in view.items() if key not in _OF_AN_IMAGE}
    return {
        key: value for key, value in view.items() if key not in _ALREADY_APPLIED + _NEEDS_A_SERVER
    }


def _origin(data: Dataset, filter_text: str) -> str:
    whole = counted(len(data.index.items), "image")
    part = f"all {whole}" if len(data) == len(data.index.items) else f"{len(data):,} of {whole}"
    chosen = f", chosen by {without_paths(filter_text)}" if filter_text else ""
    if data.predictions and data.selection.query.outcomes:
        chosen += f", for the predictions of {data.predictions.name}"
    today = date.today()
    return (
        f"This file holds {part} of {data.name}{chosen}. It was made on {today.day} {today:%B %Y}."
    )


def _missing(held: list[Held]) -> list[str]:
    count = sum(each.image is None for each in held)
    return [f"{counted(count, 'image')} could not be included."] if count else []


def _page(
    data: Dataset, recipe: Recipe, view: dict[str, str], filter_text: str, held: list[Held]
) -> bytes:
    index, selection = data.index, data.selection
    link = recipe_link(recipe)
    changes = [each for each in link.set if not each.startswith("about.")]  # which can name a file
    dataset = replace(
        describe(data),
        version="",
        items=len(selection.items),
        objects=len(selection.objects),
        findings={},
        predictions=None,
        notices=[_origin(data, filter_text), *_missing(held)],
    )
    contents = {
        "held": [replace(each, image=None) for each in held],
        "object_order": index.objects["id"].take(selection.objects).to_pylist(),
        "audit": index.has_objects and audit_view(selection, recipe, audit_of(index, recipe)),
        "snippet": export_snippet(recipe),
        "ranges": {"size": SIZES, "aspect": ASPECTS},
    }
    offline = {
        "view": urlencode(view),
        "recipe": urlencode([("recipe", link.recipe), *(("set", each) for each in changes)]),
        "contents": deflated(msgspec.json.encode(contents), level=9),
        "images": [each.image for each in held],
    }
    access = {"can_write": False, "share_token": None}
    context = explorer_context(
        data, dataset=asdict(dataset), root="", access=access, offline=offline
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
