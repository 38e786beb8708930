"""A model's pass over the images. Each one's predictions and positives are cached as it goes.

The outputs themselves are not: YOLO11's take 2.8 MB an image, and what is kept at most 8 kB.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..anchors.assigners.ranking import RankingAssigner
from ..anchors.assignment import Assignment, assign_loaded
from ..anchors.audit.analysis import for_audit
from ..anchors.audit.chunks import Outcomes
from ..anchors.audit.runs import Audit
from ..anchors.ground_truth import GroundTruth
from ..anchors.input_transform import InputTransform
from ..anchors.loader import load
from ..anchors.outputs import ModelOutputs
from ..anchors.recipe import Recipe
from ..anchors.verdicts import CAUSES, DROPPED, MATCHED, NO_CAUSE, OUTBID, UNREACHABLE, Cause
from ..core.splits import RowMask, Rows
from ..errors import DatasetError, ModelError
from ..progress import Progress
from ..storage.blobs import Blobs, blobs
from ..storage.cache import digest
from ..storage.cores import CORES, all_cores
from ..workspace import Workspace
from .classes import ClassMap
from .detectors import Detector, transforms_of
from .processing import DETECTION, Detections, Float32

VERSION = 1  # raise it when what is cached would change
_SECONDS_BETWEEN_SAVES = 1
_MOST_AHEAD = 8  # images that are decoded before their turn

T = TypeVar("T")
Records = NDArray[np.void]

_urgent = 0
_turn = threading.Condition()


@contextmanager
def ahead_of_passes() -> Iterator[None]:
    """Keep every pass from starting on another image meanwhile."""
    global _urgent
    with _turn:
        _urgent += 1
    try:
        yield
    finally:
        with _turn:
            _urgent -= 1
            _turn.notify_all()


def record_type(recipe: Recipe) -> np.dtype[np.void]:
    """What is kept of an object's assignment."""
    return np.dtype(
        [
            ("positives", "<i4", (len(recipe.levels.strides),)),  # on each level
            ("target_score", "<f4"),
            ("checksum", "<u4"),  # of its positives
            ("would_match", "?"),  # alone, if it has any candidate
        ]
    )


def records_of(assignment: Assignment) -> Records:
    match, owners, grid = assignment.match, assignment.owners, assignment.grid
    records = np.zeros(len(assignment.loaded.boxes), record_type(assignment.recipe))
    levels = np.searchsorted([level.first for level in grid.levels], match.anchors, "right") - 1
    np.add.at(records["positives"], (owners, levels), 1)
    records["target_score"] = assignment.target_scores
    mixed = (match.anchors + 1).astype(np.uint32) * np.uint32(0x9E3779B1)
    np.add.at(records["checksum"], owners, (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B))
    if picked := match.picked:
        pickers = assignment.kept[picked.objects]
        lost = records["positives"].sum(axis=1)[pickers] == 0
        if lost.any():
            # A pick that is worth nothing may not last even alone. That is rare, and is tried.
            assigner = assignment.recipe.matching
            assert isinstance(assigner, RankingAssigner)
            with np.errstate(all="ignore"):
                terms = assigner.terms(
                    assignment.inputs, picked.objects[lost], picked.anchors[lost]
                )
            records["would_match"][pickers[lost][terms.values != 0]] = True
            for number in set(pickers[lost & ~records["would_match"][pickers]].tolist()):
                records["would_match"][number] = len(assignment.match_alone(number).anchors) > 0
    return records


@dataclass(frozen=True, eq=False)
class Pass:
    """What a model gives on a dataset under one recipe."""

    done: RowMask  # the images that it ran on
    records: Records  # for each object; none if its outputs do not choose the positives
    detections: dict[int, Detections] = field(default_factory=dict)  # by item
    unread: list[str] = field(default_factory=list)  # why, for each image that cannot be read

    def audit(self, workspace: Workspace, candidates: Audit, notes: list[str]) -> Audit:
        """Put the real outcomes in place of the candidates'. An unread image counts as skipped."""
        old, records = candidates.outcomes, self.records
        was_dropped, is_unread = old.verdicts == DROPPED, ~self.done[workspace.index.object_items]
        dropped = was_dropped | is_unread
        by_level = records["positives"] * ~dropped[:, None]
        positives = by_level.sum(axis=1, dtype=np.int32)
        cases = [
            (was_dropped, DROPPED, old.causes),
            (is_unread, DROPPED, CAUSES.index(Cause.SKIPPED_IMAGE)),
            (positives > 0, MATCHED, NO_CAUSE),
            (old.verdicts == UNREACHABLE, UNREACHABLE, old.causes),
            (records["would_match"], OUTBID, CAUSES.index(Cause.RIVAL)),
        ]
        tests, verdicts, causes = zip(*cases, strict=True)
        objects, levels = np.nonzero(by_level)
        outcomes = Outcomes(
            verdicts=np.select(tests, verdicts, UNREACHABLE).astype(np.int8),
            causes=np.select(tests, causes, CAUSES.index(Cause.NO_OVERLAP)).astype(np.int8),
            best_ious=old.best_ious,
            positives=positives,
            widths=old.widths,
            heights=old.heights,
            use_counts=np.count_nonzero(by_level, axis=1).astype(np.int16),
            use_planes=np.searchsorted(candidates.plane_levels, levels).astype(np.int16),
            use_positives=by_level[objects, levels],
        )
        more = {
            "outcomes": outcomes,
            "target_scores": np.where(dropped, np.nan, records["target_score"]),
            "checksums": records["checksum"] * ~dropped,
            "notes": notes,
        }
        return Audit(**vars(candidates) | more)


class _Image(NamedTuple):
    """An image whose turn comes: what is cached of it, or else the network's input."""

    keys: list[str]  # of its detections, and of its records if those are wanted
    gt: GroundTruth
    cached: list[Any]
    transform: InputTransform | None = None
    pixels: Float32 | None = None


@dataclass(frozen=True)
class Runner:
    """A model on one dataset's images, under one recipe."""

    workspace: Workspace
    detector: Detector
    classes: ClassMap
    recipe: Recipe

    def input_of(self, item: int) -> tuple[InputTransform, Float32]:
        transform = self.detector.transform(self.recipe, self.workspace.index.size_wh(item))
        image = self.workspace.pixel_source.load(item).image
        return transform, self.detector.layout.before.input_of(image, transform)

    def run(self, items: Rows, keeps_detections: bool, progress: Progress) -> Pass:
        """Go through some images. An error that `progress` raises stops it, and loses nothing."""
        index, detector = self.workspace.index, self.detector
        assigns, kind = not detector.refusal(self.recipe), record_type(self.recipe)
        result = Pass(
            np.zeros(len(index.items), np.bool_), np.zeros(len(index.objects) * assigns, kind)
        )
        prefixes = [digest(VERSION, detector.key, self.recipe.resize)]
        prefixes += [digest(prefixes, for_audit(self.recipe), index.format)] * assigns
        step, unsaved, saved_at = f"running {detector.name}", dict[str, bytes](), monotonic()
        store = blobs("outputs") if detector.file else None  # a function's weights may change
        progress(step, 0)
        try:
            images = _prefetched(partial(self._prepare, prefixes, store), items.tolist())
            for place, (item, image) in enumerate(images):
                if isinstance(image, str):
                    result.unread.append(image)
                else:
                    contents = image.cached or self._compute(image)
                    if not image.cached:
                        unsaved.update(zip(image.keys, contents, strict=True))
                    result.done[item] = True
                    if keeps_detections:
                        result.detections[item] = np.frombuffer(contents[0], DETECTION)
                    if assigns:
                        result.records[index.objects_of(item)] = np.frombuffer(contents[1], kind)
                if monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    _save(store, unsaved)
                    unsaved, saved_at = {}, monotonic()
                progress(step, (place + 1) / len(items))
        finally:
            _save(store, unsaved)
        if result.unread and not result.done.any():
            raise ModelError(f"{detector.name} needs the images. {result.unread[0]}")
        return result

    def _prepare(self, prefixes: list[str], store: Blobs | None, item: int) -> _Image | str:
        """Return the error's text for an image that cannot be read."""
        index, pixels = self.workspace.index, self.workspace.pixel_source
        gt = GroundTruth.of_item(index, item)
        try:
            stamp = pixels.stamp_of(item, pixels.file(item) if index.pixels is None else None)
            # An edit to one image's labels leaves the other images' records valid.
            parts = (*vars(gt).values(), self.classes.columns[gt.categories])
            labels = digest(*(own.tobytes() if hasattr(own, "shape") else own for own in parts))
            keys = list(map("".join, zip(prefixes, (stamp, stamp + labels), strict=False)))
            if store and (last := store.get(keys[-1])) is not None:
                cached = [*map(store.get, keys[:-1]), last]
                if None not in cached:
                    return _Image(keys, gt, cached)
            return _Image(keys, gt, [], *self.input_of(item))
        except DatasetError as error:
            return str(error)

    def _compute(self, image: _Image) -> list[bytes]:
        assert image.transform
        assert image.pixels is not None
        with _turn:
            _turn.wait_for(lambda: not _urgent)
        outputs = self.detector.run(image.pixels, self.classes.count)
        contents = [self.detector.layout.after.detections(outputs, image.transform).tobytes()]
        if len(image.keys) > 1:
            transforms = transforms_of(self.recipe.resize, image.gt.size_wh)
            loaded = load(image.gt, transforms, self.recipe.loader)
            joined = ModelOutputs(outputs.boxes_xyxy, outputs.scores, self.classes.columns)
            contents.append(records_of(assign_loaded(loaded, self.recipe, joined)).tobytes())
        return contents


def _save(store: Blobs | None, contents: dict[str, bytes]) -> None:
    if store and contents:
        store.put(contents)


def _prefetched(prepare: Callable[[int], T], items: list[int]) -> Iterator[tuple[int, T]]:
    """Yield each item with what `prepare` gives, which other threads work out a little ahead."""
    ahead = min(CORES, _MOST_AHEAD)
    with all_cores() as pool:
        waiting = deque(pool.submit(prepare, item) for item in items[:ahead])
        for place, item in enumerate(items):
            waiting.extend(
                pool.submit(prepare, own) for own in items[place + ahead : place + ahead + 1]
            )
            yield item, waiting.popleft().result()
