"""The training samples in an offline page: those of the object that its view follows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...anchors.attached import Models
from ...anchors.audit.analysis import Recipes
from ...anchors.simulation.history import History, history_of
from ...anchors.simulation.results import Schedule, run_of
from ...anchors.simulation.sample import SampleName, sample_named
from ...anchors.simulation.sample_view import SampleView, sample_view
from ...browse.item import ItemView, annotations_view
from ...core.selection import Selection
from ...models.joining import with_outputs
from ...progress import Progress, tracked
from ...render.training_sample import sample_image
from .contents import PHOTO_SIDE, Lab, bare_name, image_url, lab_of

MAX_SAMPLES = 50  # ten epochs of mosaic have 40


@dataclass(frozen=True)
class EmbeddedSample:
    view: SampleView
    image: str  # as a data: URL
    lab: Lab


@dataclass(frozen=True)
class EmbeddedSamples:
    object: str | None  # whose history it is
    history: History | None
    by_name: dict[str, EmbeddedSample]  # by epoch and place
    items: list[ItemView]  # that they are made of, without their objects


def embed_samples(
    selection: Selection, view: Mapping[str, str], progress: Progress
) -> EmbeddedSamples | None:
    """Gather the sample that a view shows, and its object's others from there on."""
    workspace, index = selection.workspace, selection.index
    if not (index.has_objects and "item" in view and (shown := view.get("training_sample"))):
        return None
    recipe, schedule = Recipes.of(workspace).recipe, Schedule.of(selection.query.settings)
    history, names = None, [] if shown == "first" else [shown]
    if "object" in view:
        row = index.object_row(view["object"], index.item_row(view["item"]))
        run = run_of(workspace, recipe, schedule, progress=progress)
        history = history_of(index, run, row, progress)
        own = [each.sample for each in history.appearances]
        start = own.index(shown) if shown in own else 0
        names += own[start:] + own[:start]

    by_name, rows = {}, {index.item_row(view["item"])}
    places = dict.fromkeys(replace(SampleName.parse(name), copy=1) for name in names)
    for name in tracked(list(places)[:MAX_SAMPLES], progress, "packing training samples"):
        sample = sample_named(workspace, recipe, schedule, name)
        whole = sample_view(sample)
        rows.update(index.item_rows([each.item for each in whole.images]))
        images = [replace(each, file_name=bare_name(each.file_name)) for each in whole.images]
        result = (with_outputs(workspace, sample) if workspace.attached(Models) else sample).result
        image = image_url(sample_image(workspace, sample, PHOTO_SIDE), is_photo=True)
        by_name[str(name)] = EmbeddedSample(replace(whole, images=images), image, lab_of(result))
    items = [annotations_view(selection, row) for row in sorted(rows)]
    items = [replace(item, shapes=[], file_name=bare_name(item.file_name)) for item in items]
    return EmbeddedSamples(view.get("object"), history, by_name, items)
