"""To a folder for each class, as torchvision's ImageFolder and Ultralytics' classifiers read."""

import numpy as np

from ...core.source import Subset
from ...formats.classification.folder_layout import CLASS_LIST
from ...formats.naming import NO_SPLIT, UniqueNames, plain_stem
from ...words import some_of
from .conversion import Conversion, lines
from .images import USUAL_TYPES


def as_folder(job: Conversion) -> Subset:
    """Write `train/cat/1.png`, or `cat/1.png` for a dataset that has no splits."""
    labels, rows = job.index.item_categories, job.selection.items
    job.leave_out(rows[labels[rows] < 0].tolist(), "a class folder needs a label")
    job.find_images(USUAL_TYPES)
    job.one_split_each()
    names, numbers = job.numbered_classes()
    used, unique = np.unique(numbers[labels[job.selection.items]]).tolist(), UniqueNames()
    folders = {number: unique.stem("", plain_stem(names[number])) for number in used}
    _, members = job.images(one_folder=False)
    for split, images in members.items():
        start = "" if list(members) == [NO_SPLIT] else f"{plain_stem(split)}/"
        classes = [folders[numbers[labels[each.row]]] for each in images]
        for each, folder in zip(images, classes, strict=True):
            if each.image:
                job.files[f"{start}{folder}/{each.stem}{each.suffix}"] = each.image
        absent = sorted(set(folders.values()) - set(classes))
        lacks = f"ImageFolder will number the classes of {split} otherwise, since it lacks {{}}"
        job.note(len(absent), "category", f"{lacks} ({some_of(absent)}).")
    job.files[CLASS_LIST] = lines(ordered := sorted(folders.values()))
    renamed = [f"{names[k]} is {own}" for k, own in folders.items() if own != names[k]]
    job.note(len(renamed), "category", f"A valid folder name goes to {{}}: {some_of(renamed)}.")
    places = {folder: place for place, folder in enumerate(ordered)}
    moved = sum(places[folder] != number for number, folder in folders.items())
    job.note(moved, "category", "Trainers number the folders by name, which gives {} a new index.")
    job.note_lost("A class folder", "attributes")
    return Subset(job.files, job.notes)
