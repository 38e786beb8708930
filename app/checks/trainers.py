"""The images of a YOLO dataset that Ultralytics or YOLOv5 will not train on."""

from collections.abc import Iterator, Sequence

from ..core.index import Index
from ..core.splits import Rejection
from .problems import Problem


def check_trainers(index: Index, item: int | None = None) -> Iterator[Problem]:
    """Report each skipped image once, of all the dataset's or of the one given."""
    by_item = index.rejections_by_item
    for row in by_item if item is None else [item]:
        if problem := _problem(row, by_item.get(row, ()), index.has_keypoints):
            yield problem


def _problem(item: int, rejections: Sequence[Rejection], is_pose: bool) -> Problem | None:
    # A rejection with no remedy is about a file that another finding reports.
    skips = {each.trainer: each for each in rejections if each.remedy}
    skip, older = skips.get("ultralytics-pose") or skips.get("ultralytics"), skips.get("yolov5")
    if is_pose:  # YOLOv5 reads no keypoints, so nobody would give it this dataset
        older = None
    if not skip:
        message = older and f"YOLOv5 skips this image, because {older.reason}. {older.remedy}"
        return Problem("skipped-by-yolov5", "info", message, item) if message else None

    task = ""
    if is_pose and not ("ultralytics" in skips and "ultralytics-pose" in skips):
        task = " in training for pose" if "ultralytics-pose" in skips else " in training a detector"
    sentences = [f"Ultralytics skips this whole image{task}, because {skip.reason}."]
    misread = (r for r in rejections if r.trainer == "yolov5" and r.kind == "misread")
    if older:
        stops = older.kind == "fatal"
        sentences.append("YOLOv5 refuses to train at all." if stops else "YOLOv5 skips it too.")
    elif not is_pose and (first := next(misread, None)):
        sentences.append(f"YOLOv5 keeps the image, but {first.reason}.")
    return Problem("skipped-by-ultralytics", "error", " ".join([*sentences, skip.remedy]), item)
