"""The explorer's own template, styles and modules, put into one file with the data."""

import secrets
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cache
from urllib.parse import parse_qsl, urlencode

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader

from ...anchors.audit.analysis import Recipes, audit_of
from ...anchors.audit.report import AuditView, audit_view
from ...anchors.frameworks import Snippet, export_snippet
from ...anchors.links import ANALYSIS_KEYS, recipe_link
from ...browse.assets import data_url, logo_url, script, styles
from ...browse.overview import describe
from ...browse.page import explorer_context
from ...core.packing import deflated
from ...core.predictions import FALSE_POSITIVES
from ...core.query import is_query_key
from ...core.ranges import ASPECTS, SIZES, Range
from ...core.selection import Selection
from ...edits.view import applied_edits
from ...errors import OutputError
from ...formats.export_names import without_paths
from ...progress import Progress, no_progress, tracked
from ...storage.cores import all_cores
from ...words import counted
from ..options import Export, Options, filter_text
from .contents import EmbeddedImage, embed_image
from .pairs import with_pairs
from .samples import EmbeddedSamples, embed_samples

MAX_PHOTOS = 2_000
MAX_PACKED = 20_000  # of CIFAR or MNIST
_SAMPLED = 8  # images, for an estimate
# The file holds only what passed the filter, in its order, under one recipe.
_ALREADY_APPLIED = (*ANALYSIS_KEYS, "report", "fit", "max_shapes")
_OF_AN_IMAGE = ("item", "object", "other", "anchor", "prediction", "zoom", "x", "y")
_OF_PREDICTIONS = (
    "predictions",
    "baseline",
    "nms",
    "nms_across",
    "ranking",
    "around",
)
_OF_REPORTS = ("by", "group", "tab", "kind", "from", "balance")
_NEEDS_A_SERVER = ("saved", "trial", "sample", "caption", "token", "version")
_SETTINGS = ("score", "iou", "overlap", "epochs", "simulation_seed")
_NOT_KEPT = (*_ALREADY_APPLIED, *_OF_PREDICTIONS, *_OF_REPORTS, *_NEEDS_A_SERVER)

_templates = Environment(loader=PackageLoader("anchorscope.templates", "."), autoescape=True)


@dataclass(frozen=True)
class Contents:
    """The data from which the page answers in place of a server."""

    embedded: list[EmbeddedImage]  # in the order of the export
    object_order: list[str]  # the IDs of the objects that passed its filter
    audit: AuditView | None
    snippet: Snippet
    ranges: dict[str, dict[str, Range]]  # the named ones, by filter
    samples: EmbeddedSamples | None


@dataclass(frozen=True)
class Offline:
    """What the page embeds, beyond what the explorer's does."""

    view: str  # the query that the page opens with
    settings: str  # the part of every query that is fixed: the recipe, the score and the like
    has_samples: bool
    contents: str  # `Contents`, deflated
    images: list[str | None]


def html_export(selection: Selection, options: Options, progress: Progress) -> Export:
    """Put every image of the selection into one page."""
    embedder = Embedder(selection, progress, options)
    if options.report_size:
        options.report_size(embedder.estimated_size())
    items = embedder.selection.items.tolist()
    with all_cores() as pool:
        results = pool.map(embedder.embed, items)
        images = [next(results) for _ in tracked(items, progress, "packing images")]
    page = embedder.page(images)
    return Export({"": lambda file: file.write(page)}, _missing(images))


class Embedder:
    """Embeds each image of a selection once, if one page can hold them all."""

    def __init__(
        self, chosen: Selection, progress: Progress = no_progress, options: Options | None = None
    ) -> None:
        selection, findings = with_pairs(chosen)
        count = len(selection.items)
        most = MAX_PHOTOS if selection.index.pixels is None else MAX_PACKED
        if not 0 < count <= most:
            paired = " with the others of their pairs" if count > len(chosen.items) else ""
            raise OutputError(
                f"The filter selects {counted(count, 'image')}{paired}, and one HTML file holds "
                f"from 1 to {most:,}. {'Narrow' if count else 'Widen'} the filter."
            )
        if selection.index.has_objects:
            audit_of(selection.workspace, progress)  # here, to report progress
        self.selection, self._origin = selection, _origin(chosen, count - len(chosen.items))
        self._view = _opening_view(selection, options or Options())
        self._samples = embed_samples(selection, self._view, progress)
        self.embed = cache(lambda item: embed_image(selection, item, findings.get(item, [])))

    def page(self, images: list[EmbeddedImage]) -> bytes:
        return _page(self.selection, self._view, self._origin, images, self._samples)

    def estimated_size(self) -> int:
        """Estimate the file's bytes from a few images, from all through the selection."""
        items = self.selection.items
        positions = np.unique(np.linspace(0, len(items) - 1, _SAMPLED).astype(int))
        sample = list(map(self.embed, items[positions].tolist()))
        empty, with_sample = (len(self.page(own)) for own in ([], sample))
        return empty + (with_sample - empty) * len(items) // len(sample)


def _opening_view(selection: Selection, options: Options) -> dict[str, str]:
    """Return the URL's keys that the page opens with: the grid, if its image is filtered out."""
    index = selection.index
    view = dict(parse_qsl(options.view))
    if options.item_id is not None or options.object_id is not None:
        view["item"] = index.item_id(options.subject(index)[0])
    layers = None if options.layers is None else ",".join(options.layers) or "none"
    given = {"object": options.object_id, "layers": layers, "mode": options.mode}
    view |= {key: value for key, value in given.items() if value is not None}
    is_left_out = "item" in view and not selection.item_mask[index.item_row(view["item"])]
    dropped = (
        _NOT_KEPT + _OF_AN_IMAGE if is_left_out and "training_sample" not in view else _NOT_KEPT
    )
    view = {key: value for key, value in view.items() if not (is_query_key(key) or key in dropped)}
    if index.has_objects and selection.query.only_false_positives:  # so that these are the crops
        kinds = [kind for kind in FALSE_POSITIVES if kind in (selection.query.outcomes or ())]
        view["outcome"] = ",".join(kinds) if len(kinds) < len(FALSE_POSITIVES) else "false-positive"
    return view


def _origin(selection: Selection, paired: int) -> str:
    text = filter_text(selection.query)
    count, total = len(selection.items), len(selection.index.items)
    part = ("all " if count == total else f"{count:,} of ") + counted(total, "image")
    chosen = f", chosen by {without_paths(text)}" if text else ""
    if paired:
        chosen += f", and {counted(paired, 'more image')} that they are paired with"
    if runs := [run.name for run in (selection.workspace.run, selection.workspace.baseline) if run]:
        chosen += f", with the predictions of {without_paths(' and of '.join(runs))}"
    today = date.today()
    name = selection.workspace.name
    if edits := len(applied_edits(selection.workspace)):
        name += f" after {counted(edits, 'edit')}"
    return f"This file holds {part} of {name}{chosen}. It was made on {today.day} {today:%B %Y}."


def _missing(embedded: list[EmbeddedImage]) -> list[str]:
    count = sum(each.image is None for each in embedded)
    return [f"{counted(count, 'image')} could not be included."] if count else []


def _page(
    selection: Selection,
    view: dict[str, str],
    origin: str,
    embedded: list[EmbeddedImage],
    samples: EmbeddedSamples | None,
) -> bytes:
    index, recipe = selection.index, Recipes.of(selection.workspace).recipe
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
        runs=[run for run in whole.runs if run.is_shown or run.is_baseline],
        predictions=whole.predictions and replace(whole.predictions, split=None),
        classifier=whole.classifier and replace(whole.classifier, split=None),
        notices=[origin, *_missing(embedded)],
    )
    contents = Contents(
        embedded=[replace(each, image=None) for each in embedded],
        object_order=index.objects["id"].take(selection.objects).to_pylist(),
        audit=audit_view(selection) if index.has_objects else None,
        snippet=export_snippet(recipe),
        ranges={"size": SIZES, "aspect": ASPECTS},
        samples=samples,
    )
    settings = ({"score": 0} if whole.predictions else {}) | selection.query.settings
    fixed = [(key, settings[key]) for key in _SETTINGS if key in settings]
    offline = Offline(
        view=urlencode(view),
        settings=urlencode([("recipe", link.recipe), *(("set", each) for each in changes), *fixed]),
        has_samples=samples is not None,
        contents=deflated(msgspec.json.encode(contents), level=9),
        images=[each.image for each in embedded],
    )
    context = explorer_context(
        selection.workspace,
        dataset=asdict(dataset),
        root="",
        access={"can_write": False, "share_token": None},
        offline=asdict(offline),
    )
    code = data_url(script().encode(), "text/javascript;charset=utf-8")
    assets = {"script": code, "styles": styles(), "logo": logo_url()}
    template = _templates.get_template("offline.html")
    return template.render(context | assets, nonce=secrets.token_urlsafe(16), datasets={}).encode()
