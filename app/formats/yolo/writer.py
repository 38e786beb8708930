"""A selection as a YOLO folder, with each line as the source wrote it."""

from collections.abc import Iterable, Iterator

import yaml

from ...dataset.dataset import Dataset
from ...dataset.files import ImageFile
from ...dataset.index import Index
from ...dataset.source import Progress, Subset
from ...dataset.splits import Rows
from ..naming import NO_SPLIT
from ..paired.listing import UNLISTED
from ..paired.writing import SelectedImage, members, object_record, selected_images
from .config import Config


def as_folder(config: Config, data: Dataset, progress: Progress) -> Subset:
    """Write a selection as `images`, `labels` and `data.yaml`."""
    chosen, notes = selected_images(data, progress, one_folder=False)
    splits = members(chosen)
    # No key of the YAML can name these, so they leave the splits to lists, as the source did.
    flat = NO_SPLIT in splits or UNLISTED in splits
    if flat and len(splits) > 1:
        chosen, notes = selected_images(data, progress, one_folder=True)
        splits = members(chosen)

    def place(each: SelectedImage) -> str:
        return each.stem if flat else f"{each.splits[0]}/{each.stem}"

    files: dict[str, ImageFile | Iterable[bytes]] = {}
    settings: dict[str, object] = {}
    for split, own in splits.items():
        if not flat and all(each.splits[0] == split for each in own):
            settings[split] = f"images/{split}"
        elif split not in (NO_SPLIT, UNLISTED):
            files[f"{split}.txt"] = [f"./images/{place(e)}{e.suffix}\n".encode() for e in own]
            if not flat:
                settings[split] = f"{split}.txt"
    settings |= _classes(config, data.index)
    files["data.yaml"] = [yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()]
    for each in chosen:
        files[f"labels/{place(each)}.txt"] = _lines(data.index, each.objects)
        if each.image:
            files[f"images/{place(each)}{each.suffix}"] = each.image
    return Subset(files, notes)


def _classes(config: Config, index: Index) -> dict[str, object]:
    numbers = map(int, index.categories["id"].to_pylist())
    names = config.names or {number: str(number) for number in numbers if number >= 0}
    settings = {
        "names": dict(names),
        "kpt_shape": list(config.keypoint_shape or ()),
        "flip_idx": list(config.flip_idx),
        "kpt_names": {
            int(key) if key.isdecimal() else key: points
            for key, points in config.keypoint_names.items()
        },
    }
    return {key: value for key, value in settings.items() if value}


def _lines(index: Index, objects: Rows) -> Iterator[bytes]:
    for row in objects.tolist():
        yield f"{object_record(index, row)['text']}\n".encode()
