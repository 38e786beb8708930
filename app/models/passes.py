"""A model's pass over the images. Each one's predictions and positives are cached as it goes.

The outputs themselves are not: YOLO11's take 2.8 MB an image, and what is kept at most 8 kB.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..anchors.assigners.ranking import RankingAssigner
from ..anchors.assignment import Assignment, assign_loaded
from ..anchors.audit.analysis import for_audit
from ..anchors.audit.chunks import PerObject
from ..anchors.audit.runs import Audit
from ..anchors.ground_truth import GroundTruth
from ..anchors.input_transform import InputTransform
from ..anchors.loader import load
from ..anchors.outputs import ModelOutputs
from ..anchors.recipe import Recipe
from ..anchors.verdicts import CAUSES, DROPPED, MATCHED, NO_CAUSE, OUTBID, UNREACHABLE, Cause
from ..checks.image_pass import Load, map_on_cluster, stored_images
from ..core.splits import RowMask, Rows
from ..errors import DatasetError, ModelError
from ..progress import Progress
from ..storage.blobs import Blobs, blobs
from ..storage.cache import digest
from ..storage.cores import CORES, all_cores
from ..workspace import Workspace
from .classes import ClassMap
from .detectors import Detector, transforms_of
from .layouts import Size
from .processing import DETECTION, Detections, Float32

VERSION = 2  # raise it when what is cached would change
_SECONDS_BETWEEN_SAVES = 1
_IMAGES_IN_TASK = 16  # on a cluster
_MOST_AHEAD = 8  # images that are decoded before their turn

T = TypeVar("T")
Records = NDArray[np.void]
Input = tuple[InputTransform, Float32]  # of the network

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
        """Put the real results in place of the candidates'. An unread image counts as skipped."""
        old, records = candidates.per_object, self.records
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
        per_object = PerObject(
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
            "per_object": per_object,
            "target_scores": np.where(dropped, np.nan, records["target_score"]),
            "checksums": records["checksum"] * ~dropped,
            "notes": notes,
        }
        return Audit(**vars(candidates) | more)


class _ImageResult(NamedTuple):
    """What became of an image."""

    item: int
    contents: list[bytes] | str  # its detections, and its records if wanted; or why it is unread
    keys: Sequence[str] = ()  # under which to cache the contents, if they are new


@dataclass(frozen=True)
class _Work:
    """What is done to each image. It holds nothing of the dataset, so a cluster can be sent it."""

    detector: Detector
    classes: ClassMap
    recipe: Recipe

    def input_of(self, image: Image.Image, size_wh: Size) -> Input:
        transform = self.detector.transform(self.recipe, size_wh)
        return transform, self.detector.layout.before.input_of(image, transform)

    @cached_property
    def assigns(self) -> bool:
        return not self.detector.refusal(self.recipe)

    def compute(self, gt: GroundTruth, transform: InputTransform, pixels: Float32) -> list[bytes]:
        with _turn:
            _turn.wait_for(lambda: not _urgent)
        outputs = self.detector.run(pixels, self.classes.count)
        contents = [self.detector.layout.after.detections(outputs, transform).tobytes()]
        if self.assigns:
            loaded = load(gt, transforms_of(self.recipe.resize, gt.size_wh), self.recipe.loader)
            joined = ModelOutputs(outputs.boxes_xyxy, outputs.scores, self.classes.columns)
            contents.append(records_of(assign_loaded(loaded, self.recipe, joined)).tobytes())
        return contents

    def __call__(self, images: list[tuple[Load, GroundTruth]]) -> list[list[bytes] | str]:
        results: list[list[bytes] | str] = []
        for decode, gt in images:
            try:
                results.append(self.compute(gt, *self.input_of(decode(1), gt.size_wh)))
            except DatasetError as error:
                results.append(str(error))
        return results


@dataclass(frozen=True)
class Runner:
    """A model on one dataset's images, under one recipe."""

    workspace: Workspace
    detector: Detector
    classes: ClassMap
    recipe: Recipe

    @cached_property
    def _work(self) -> _Work:
        return _Work(self.detector, self.classes, self.recipe)

    @cached_property
    def _store(self) -> Blobs | None:
        return blobs("outputs") if self.detector.file else None  # a function's weights may change

    @cached_property
    def _prefixes(self) -> list[str]:
        first = [digest(VERSION, self.detector.key, self.recipe.resize)]
        second = digest(first, for_audit(self.recipe), self.workspace.index.format)
        return first + [second] * self._work.assigns

    def input_of(self, item: int) -> Input:
        image = self.workspace.pixel_source.load(item).image
        return self._work.input_of(image, self.workspace.index.size_wh(item))

    def run(self, items: Rows, keeps_detections: bool, progress: Progress) -> Pass:
        """Go through some images. An error that `progress` raises stops it, and loses nothing."""
        index, assigns, kind = self.workspace.index, self._work.assigns, record_type(self.recipe)
        done = np.zeros(len(index.items), np.bool_)
        records, detections, unread = np.zeros(len(index.objects) * assigns, kind), {}, {}
        unsaved, saved_at, count = dict[str, bytes](), monotonic(), 0

        def report(step: str = "", _: float = 0) -> None:
            progress(step or f"running {self.detector.name}", count / max(len(items), 1))

        report()
        scheduler = self.workspace.scheduler
        results = self._on_cluster(scheduler, items, report) if scheduler else self._here(items)
        try:
            with closing(results):
                for item, contents, keys in results:
                    if isinstance(contents, str):
                        unread[item] = contents
                    else:
                        unsaved.update(zip(keys, contents, strict=False))
                        done[item] = True
                        if keeps_detections:
                            detections[item] = np.frombuffer(contents[0], DETECTION)
                        if assigns:
                            records[index.objects_of(item)] = np.frombuffer(contents[1], kind)
                    if monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        _save(self._store, unsaved)
                        unsaved, saved_at = {}, monotonic()
                    count += 1
                    report()
        finally:
            _save(self._store, unsaved)
        reasons = [unread[item] for item in sorted(unread)]
        if reasons and not done.any():
            raise ModelError(f"{self.detector.name} needs the images. {reasons[0]}")
        return Pass(done, records, dict(sorted(detections.items())), reasons)

    def _look_up(self, gt: GroundTruth, stamp: str) -> tuple[list[str], list[bytes] | None]:
        """Return an image's keys in the cache, and their contents if it has them all."""
        # An edit to one image's labels leaves the other images' records valid.
        parts = (*vars(gt).values(), self.classes.columns[gt.categories])
        labels = digest(*(own.tobytes() if hasattr(own, "shape") else own for own in parts))
        keys = list(map("".join, zip(self._prefixes, (stamp, stamp + labels), strict=False)))
        if (store := self._store) and (last := store.get(keys[-1])) is not None:
            cached: list[Any] = [*map(store.get, keys[:-1]), last]
            return keys, None if None in cached else cached
        return keys, None

    def _here(self, items: Rows) -> Generator[_ImageResult, None, None]:
        index, pixels = self.workspace.index, self.workspace.pixel_source

        def prepare(item: int) -> _ImageResult | tuple[list[str], GroundTruth, Input]:
            gt = GroundTruth.of_item(index, item)
            try:
                stamp = pixels.stamp_of(item, pixels.file(item) if index.pixels is None else None)
                keys, cached = self._look_up(gt, stamp)
                return _ImageResult(item, cached) if cached else (keys, gt, self.input_of(item))
            except DatasetError as error:
                return _ImageResult(item, str(error))

        for item, own in _prefetched(prepare, items.tolist()):
            if isinstance(own, _ImageResult):
                yield own
            else:
                keys, gt, given = own
                yield _ImageResult(item, self._work.compute(gt, *given), keys)

    def _on_cluster(
        self, scheduler: str, items: Rows, progress: Progress
    ) -> Generator[_ImageResult, None, None]:
        images, keys = stored_images(self.workspace, items, progress), {}
        gt_of = partial(GroundTruth.of_item, self.workspace.index)
        for item, image in images.items():
            try:
                own, cached = self._look_up(gt_of(item), image.stamp(self.workspace, item))
            except DatasetError as error:
                yield _ImageResult(item, str(error))
                continue
            if cached:
                yield _ImageResult(item, cached)
            else:
                keys[item] = own
                progress("", 0)
        left, file = list(keys), self.detector.file
        chunks = [left[k : k + _IMAGES_IN_TASK] for k in range(0, len(left), _IMAGES_IN_TASK)]
        detector = replace(self.detector, network=file.portable()) if file else self.detector
        work = replace(self._work, detector=detector)
        with closing(map_on_cluster(scheduler, work, chunks, images, progress, gt_of)) as results:
            for chunk, found in results:
                yield from map(_ImageResult, chunk, found, map(keys.pop, chunk))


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
