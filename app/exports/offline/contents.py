"""The data in an offline page: the server's own answers, for `static/js/offline` to give again."""

from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np
from PIL import Image

from ...anchors.attached import assign_in
from ...anchors.audit.analysis import Recipes, audit_of
from ...anchors.audit.runs import Audit
from ...anchors.heatmap import Scope
from ...anchors.image_view import AssignmentView, HeatmapView, assignment_view
from ...anchors.result import AssignmentResult, Explanation
from ...anchors.verdicts import CAUSES, VERDICTS
from ...browse.assets import data_url
from ...browse.item import ItemView, annotations_view
from ...checks.view import FindingView
from ...core.packing import Packed, finite, pack
from ...core.selection import Selection
from ...errors import DatasetError
from ...evaluation.classifiers.view import PredictedClass, predicted_class, top_classes
from ...evaluation.view import predicted
from ...render.thumbnails import crop_window, window_around
from ...saved.flags import ANY_FLAG
from ...saved.listing import FlagEntry, flags_of_item
from ...storage.thumbnails import Window, encode, scaled_size
from ...workspace import Workspace

PHOTO_SIDE = 800  # at most
PHOTO_BYTES = 60_000  # at most, unless the lowest quality takes more
EXACT_SIDE = 96  # of a labelled image that is kept as it is; `viewer/pixels.js` has it too
_QUALITIES = 85, 75, 65, 55, 45
_MISSING = "This image was not found when the file was made."


@dataclass(frozen=True)
class ObjectFacts:
    """What the filters ask of an object, and where its crop is."""

    window: Window
    verdict: str
    cause: str | None
    best_iou: float | None
    positives: int
    input_width: float | None
    input_height: float | None
    uses: list[str]


@dataclass(frozen=True)
class FalsePositive:
    """One that passed the filter. The image's `predicted` has the rest of it."""

    id: str
    window: Window
    place: int  # in the order of the export


@dataclass(frozen=True)
class Lab:
    """An image's assignment, as the viewer asks for it."""

    assignment: AssignmentView  # with no heatmap: the page works each one out
    taking_part: Packed | None  # uint8 for each anchor, if some score 0
    explanations: list[Explanation]


@dataclass(frozen=True)
class EmbeddedImage:
    """All that the page holds of one image."""

    item: ItemView
    image: str | None  # as a data: URL
    objects: list[ObjectFacts]
    lab: Lab | None
    flags: list[FlagEntry]  # only if the filter is by flag: notes may not be for other eyes
    false_positives: list[FalsePositive]
    predicted_class: PredictedClass | None


def embed_image(selection: Selection, item: int, findings: list[FindingView]) -> EmbeddedImage:
    """Gather what the page holds of an image. Its folder is left out."""
    index, workspace = selection.index, selection.workspace
    image = _item_url(workspace, item)
    view = replace(
        annotations_view(selection, item),
        findings=findings,
        predicted=predicted(selection, item),
        top_classes=top_classes(workspace, item),
    )
    if image is None:
        view = replace(view, image_problems=[_MISSING])
    labels = selection.query.values_of("flag")
    flags = flags_of_item(selection.workspace, item) if labels else []
    flags = [flag for flag in flags if ANY_FLAG in labels or flag.label in labels]
    if not index.has_objects:  # a class's folder is no local path, so the file's name stays whole
        return EmbeddedImage(view, image, [], None, flags, [], predicted_class(workspace, item))
    view = replace(view, file_name=bare_name(view.file_name))
    audit = audit_of(selection.workspace)
    facts = [_facts(selection.workspace, audit, row) for row in index.objects_of(item).tolist()]
    lab = lab_of(assign_in(workspace, item, Recipes.of(workspace).recipe))
    return EmbeddedImage(view, image, facts, lab, flags, _false_positives(selection, item), None)


def bare_name(path: str | None) -> str | None:
    return path and PureWindowsPath(path).name  # which splits at both kinds of slash


def _false_positives(selection: Selection, item: int) -> list[FalsePositive]:
    if not (run := selection.workspace.predictions):
        return []
    rows = selection.false_positives
    owners = selection.workspace.cache.get(("owners", selection.serial), lambda _: run.items[rows])
    return [
        FalsePositive(
            str(run.numbers[rows[k]]), window_around(run.index, item, run.boxes_xywh[rows[k]]), k
        )
        for k in np.flatnonzero(owners == item).tolist()
    ]


def _item_url(workspace: Workspace, item: int) -> str | None:
    """Images as small as CIFAR's keep their exact pixels. Photos are compressed."""
    size_wh = workspace.index.size_wh(item)
    scale = min(1, PHOTO_SIDE / max(size_wh))
    try:
        image = workspace.pixel_source.load(item, scale).image
    except DatasetError:
        return None
    is_large = workspace.index.pixels is None and max(size_wh) > EXACT_SIDE
    if is_photo := workspace.index.has_objects or is_large:
        image = image.resize(scaled_size(size_wh, scale), Image.Resampling.LANCZOS)
    return image_url(image, is_photo)


def image_url(image: Image.Image, is_photo: bool) -> str:
    for quality in _QUALITIES if is_photo else [None]:
        if len((encoded := encode(image, quality)).content) <= PHOTO_BYTES:
            break
    return data_url(encoded.content, encoded.media_type)


def lab_of(result: AssignmentResult) -> Lab:
    view = assignment_view(result, None, Scope(), None)
    planes = result.assignment.inputs.scorer.taking_part
    return Lab(
        replace(view, heatmap=HeatmapView(0, 0, [], pack([], "uint16"))),
        pack(result.assignment.grid.flatten(planes), "uint8") if planes else None,
        [result.explain_number(number, fixes=False) for number in range(len(result.object_ids))],
    )


def _facts(workspace: Workspace, audit: Audit, row: int) -> ObjectFacts:
    per_object = audit.per_object
    end = per_object.use_ends[row]
    cause = per_object.causes[row]
    planes = per_object.use_planes[end - per_object.use_counts[row] : end]
    levels, shapes = audit.plane_levels[planes], audit.plane_shapes[planes]
    return ObjectFacts(
        window=crop_window(workspace.index, row),
        verdict=VERDICTS[per_object.verdicts[row]],
        cause=None if cause < 0 else CAUSES[cause],
        best_iou=finite(per_object.best_ious[row]),
        positives=int(per_object.positives[row]),
        input_width=finite(per_object.widths[row]),
        input_height=finite(per_object.heights[row]),
        uses=[f"{level}:{shape}" for level, shape in zip(levels, shapes, strict=True)],
    )
