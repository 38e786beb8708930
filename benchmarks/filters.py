"""A fixed mix of 50 filters, each asked once, with all the counts of the sidebar.

Ours is timed over HTTP. pycocotools has the file loaded, and uses its indexes where they help. Each
of its counts must equal ours.

    python -m benchmarks.filters DATASET
"""

import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlencode

from pycocotools.coco import COCO

from .first_open import first_page
from .serving import annotations_of, launched
from .targets import at_most

_SIZES = ("small", "medium", "large")
_ASPECTS = ("very-wide", "wide", "square", "tall", "very-tall")
_AREAS = {"small": (-1.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, math.inf)}

Annotation = dict[str, Any]


@dataclass(frozen=True)
class Filter:
    category: tuple[int, ...] = ()  # IDs
    size: str = ""
    aspect: str = ""
    crowd: bool | None = None
    without: int | None = None
    objects: int = 0  # at least
    sort: str = ""

    def query(self) -> str:
        """The synthetic category 7 is named "class 7"."""
        pairs = [("category", f"class {each}") for each in self.category]
        pairs += [("size", self.size), ("aspect", self.aspect), ("sort", self.sort)]
        pairs += [("crowd", "" if self.crowd is None else str(self.crowd).lower())]
        pairs += [("without", f"class {self.without}" if self.without else "")]
        pairs += [("objects", f"{self.objects}.." if self.objects else "")]
        return urlencode([pair for pair in pairs if pair[1]])


def mix(count: int, seed: int) -> list[Filter]:
    """Distinct filters of one to five conditions. Common categories are chosen more often."""
    dice, filters = random.Random(seed), dict[Filter, None]()

    def maybe(chance: float, *values: Any, otherwise: Any = "") -> Any:
        return dice.choice(values) if dice.random() < chance else otherwise

    while len(filters) < count:
        ids = {int(81 ** dice.random()) for _ in range(maybe(0.7, 1, 1, 2, 3, otherwise=0))}
        own = Filter(
            tuple(sorted(ids)),
            maybe(0.5, *_SIZES),
            maybe(0.3, *_ASPECTS),
            maybe(0.2, True, False, otherwise=None),
            maybe(0.15, *range(1, 10), otherwise=None),
            maybe(0.15, 2, 5, 20, otherwise=0),
            maybe(0.2, "area", "-objects"),
        )
        if replace(own, sort="") != Filter():
            filters[own] = None
    return list(filters)


def _size(annotation: Annotation) -> str:
    return _SIZES[int(annotation["area"] >= 32**2) + int(annotation["area"] >= 96**2)]


def _aspect(annotation: Annotation) -> str:
    ratio = annotation["bbox"][3] / annotation["bbox"][2]
    return _ASPECTS[(ratio >= 1 / 3) + (ratio >= 2 / 3) + (ratio > 3 / 2) + (ratio > 3)]


def _passing(coco: COCO, own: Filter) -> list[Annotation]:
    low, high = _AREAS.get(own.size, (0, 0))
    areas = [math.nextafter(low, -2), high] if own.size else []  # its lower end is left out
    images = set(coco.getImgIds()) if own.without or own.objects else set()
    images -= set(coco.getImgIds(catIds=[own.without]) if own.without else ())
    images = {each for each in images if len(coco.imgToAnns[each]) >= own.objects}
    if (own.without or own.objects) and not images:
        return []  # pycocotools would read an empty list as all images
    found = coco.loadAnns(coco.getAnnIds(list(images), list(own.category), areas, own.crowd))
    return [each for each in found if _aspect(each) == own.aspect] if own.aspect else list(found)


def peer_counts(coco: COCO, own: Filter) -> list[Any]:
    """Each facet's counts leave its own condition out. No filter is run twice, and none sorted."""
    known: dict[Filter, list[Annotation]] = {}

    def without(**cleared: Any) -> list[Annotation]:
        if (rest := replace(own, **cleared)) not in known:
            known[rest] = _passing(coco, rest)
        return known[rest]

    return [
        len({each["image_id"] for each in without()}),
        len(without()),
        Counter(each["category_id"] for each in without(category=())),
        Counter(map(_size, without(size=""))),
        Counter(map(_aspect, without(aspect=""))),
        Counter("true" if each["iscrowd"] else "false" for each in without(crowd=None)),
    ]


def _our_counts(view: dict[str, Any]) -> list[Any]:
    facets = (Counter(view["counts"][key]) for key in ("size", "aspect", "crowd"))
    by_id = Counter(dict(enumerate(view["categories"], 1)))
    return [view["items"], view["objects"], by_id, *facets]


def main(dataset: Path) -> bool:
    times: dict[str, list[float]] = {"pycocotools": [], "Anchorscope": []}
    with tempfile.TemporaryDirectory() as home, launched(dataset, ANCHORSCOPE_HOME=home) as server:
        first_page(server, dataset.name)
        coco = COCO(annotations_of(dataset))
        for own in mix(50, seed=8):
            start = time.perf_counter()
            expected = peer_counts(coco, own)
            middle = time.perf_counter()
            answer = server.get(f"api/datasets/{dataset.name}/selection?{own.query()}")
            times["Anchorscope"].append(time.perf_counter() - middle)
            times["pycocotools"].append(middle - start)
            if _our_counts(json.loads(answer)) != expected:
                raise RuntimeError(f"The counts differ for {own.query()}")

    theirs, ours = slow = [quantiles(own, n=20)[-1] for own in times.values()]
    for (name, each), top in zip(times.items(), slow, strict=True):
        print(
            f"{name:12} median {1000 * median(each):,.0f} ms, 95th percentile {1000 * top:,.0f} ms"
        )
    return at_most("95th percentile over pycocotools'", ours / theirs, 0.1)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
