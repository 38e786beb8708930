"""Recognise a dataset of masks, and pair each with its image."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...core.records import RecordWriter
from ...core.source import Source
from ...errors import DatasetError
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.files import mirror_of
from ...storage.letter_case import folded, on_disk
from ..image_files import files_below
from ..naming import NO_SPLIT, split_rank
from ..sidecar_labels.builder import SplitBuilder
from ..sidecar_labels.folders import Tree, is_usual, split_of
from ..sidecar_labels.listing import Entry, Listing, folder_of, lists_in, split_by_lists, stem_of
from ..sidecar_labels.sources import also_reading, sidecar_source
from .folders import MASK_ENDING, MASK_WORD, LooseTree, MaskTree, is_twin, meaning_of
from .legends import legend_files
from .pixels import MaskFile

LOOKS_FOR = "masks as images, in masks/, labels/ or annotations/, or as NAME_mask.png"
CODES = "mask-size-differs mask-values soft-masks unlisted-mask-value unread-masks"

_CITYSCAPES = r"gt(fine|coarse)_(instanceids|labelids|labeltrainids|color)"
_MASK_AFFIX = re.compile(
    rf"[-_.]({_CITYSCAPES}|ann|lab|[lmp])$|{MASK_ENDING.pattern}|^({MASK_WORD})[-_]?"
    r"|\.(jpe?g|png|tiff?)$"
)
_IMAGE_AFFIX = re.compile(r"[-_.](leftimg8bit|image|img|sat|rgb|training|test)$|^(image|img)[-_]?")
_NEEDS_NO_IMAGES = re.compile(r"(^|/)(segmentation(class|object)|gtfine)", re.I)
_SAMPLED = 3

_Key = tuple[int, tuple[str, ...], str]  # the split's rank, the subfolders and the stem


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a folder of images and masks. A legend opens its folder."""
    folder = path if path.is_dir() else path.parent
    top = folder
    while meaning_of(top.name)[0] and not is_usual(top.name):
        top = top.parent
    if split_of(top.name) and meaning_of(top.parent.name)[0]:  # as in `masks/val`
        top = top.parent.parent
    tree = MaskTree(Tree.around(top, images).root, images)
    if not tree.may_hold_masks() or (path != folder and path not in legend_files(tree)):
        return None
    listing, instances = _pair(tree)
    named = tree.split_at(f"{folder}{os.sep}")
    listing.keep(tree.root, named)
    return _source(listing, instances, named) if _are_masks(listing) else None


def recognise_loosely(folder: Path, images: Path | None) -> Source | None:
    """Find masks whose folders have no usual names, which would pass for photos in classes."""
    if images or not (tree := LooseTree(folder, None)).may_hold_masks():
        return None
    listing, instances = _pair(tree)
    entries = listing.entries
    pairs = [(e.image, e.annotations) for e in entries if e.image and e.annotations]
    if len(pairs) < max(2, sum(bool(e.annotations) for e in entries) / 2, len(entries) / 10):
        return None
    sample = pairs[:: len(pairs) // _SAMPLED + 1]
    if 2 * sum(_is_mask_of(tree, *pair) for pair in sample) <= len(sample):
        return None
    # A README's pictures lie in a folder of no split, where one may be both a JPEG and a PNG.
    twins = Counter(folder_of(image) for image, mask in pairs if is_twin(mask))
    homes = {folder_of(image) for image, _ in pairs}
    homes = {home for home in homes if twins[home] != 1} or homes
    listing.entries = [
        e for e in entries if not e.image or folder_of(e.image) in homes or e.splits != [NO_SPLIT]
    ]
    return _source(listing, instances, None)


def _is_mask_of(tree: Tree, image: str, file: str) -> bool:
    """A mask is far plainer than its image. A drawing's PNG is plainer than its JPEG too."""
    if mirror_of(tree.root):  # its images are not fetched yet
        return not (is_twin(file) or file.lower().endswith((".jpg", ".jpeg")))
    with suppress(DatasetError):
        photo, mask = MaskFile.read(tree, image), MaskFile.read(tree, file)
        is_plainer = len(photo.runs.starts) > 2 * len(mask.runs.starts)
        return is_plainer and not mask.is_photo and (photo.is_photo or not is_twin(file))
    return False


def _source(listing: Listing, instances: dict[str, str], named: str | None) -> Source:
    tree = listing.tree
    sets = on_disk(tree.root, "ImageSets/Segmentation")
    lists = {} if named else lists_in(tree, sets) or lists_in(tree, tree.root)
    if any(entry.splits != [NO_SPLIT] for entry in listing.entries) or list(lists) == ["default"]:
        lists = {}

    def builder(listing: Listing, records: RecordWriter) -> SplitBuilder:
        from .reader import MaskReader  # it imports rustworkx

        return MaskReader(listing, records, instances)

    files = [*lists.values(), *legend_files(tree)]
    source = sidecar_source(
        "masks", tree, named, files, lambda: split_by_lists(listing, lists), builder
    )
    return also_reading(source, list(instances.values()))


def _are_masks(listing: Listing) -> bool:
    """Whether some of the masks have an image, and a sample of those are not mostly photos."""
    tree, masked = listing.tree, [entry for entry in listing.entries if entry.annotations]
    paired = [entry.file for entry in masked if entry.image]
    if masked and (tree.images or _NEEDS_NO_IMAGES.search(tree.relative(masked[0].file))):
        paired = [entry.file for entry in masked]
    if not paired or mirror_of(tree.root):  # a mirror's images are not fetched yet
        return bool(paired)
    photos = []
    for file in islice(paired, 0, None, len(paired) // _SAMPLED + 1):
        with suppress(DatasetError):
            photos.append(MaskFile.read(tree, file).is_photo)
    return 2 * sum(photos) <= len(photos)


def _files(tree: MaskTree) -> Iterator[str]:
    """Yield the images in the usual folders, and all those below a folder of images or masks."""
    for folder in tree.folders:
        yield from tree.files_in(folder, IMAGE_SUFFIXES)
        if tree.place(f"{folder}{os.sep}")[0] and not isinstance(tree, LooseTree):
            for name in tree.listed(folder)[0]:
                if folder / name not in tree.folders:
                    yield from files_below(folder / name)


def _pair(tree: MaskTree) -> tuple[Listing, dict[str, str]]:
    """Return the listing, and the mask of instances for each mask of classes that has one."""
    masks, images = list[str](), list[str]()
    for file in _files(tree):
        (masks if tree.is_mask(file) else images).append(file)

    def key(file: str, affix: re.Pattern[str] | None = None) -> _Key:
        (_, split, subfolders), stem = tree.place(file), folded(stem_of(file))
        return split_rank(split), subfolders, affix.sub("", stem) if affix else stem

    by_key: dict[object, list[str]] = defaultdict(list)
    for image in images:
        for rank, subfolders, stem in {key(image), key(image, _IMAGE_AFFIX)}:
            by_key[rank, subfolders, stem].append(image)
            by_key[subfolders, stem].append(image)

    def image_of(mask: str) -> str | None:
        for own in (key(mask), key(mask, _MASK_AFFIX)):
            if found := by_key.get(own) or by_key.get((split_rank(None), *own[1:]), []):
                return found[0]
            if not tree.split_at(mask) and len(found := by_key.get(own[1:], [])) == 1:
                return found[0]
        return None

    groups: dict[object, list[str]] = defaultdict(list)
    for mask in sorted(masks, key=_preference):
        groups[image_of(mask) or key(mask, _MASK_AFFIX)].append(mask)
    listing, instances, unread = Listing(tree, []), {}, []
    for owner, own in groups.items():
        ids = [mask for mask in own if tree.holds_instances(mask)]
        first, *others = [mask for mask in own if mask not in ids] or ids
        if ids and ids[0] != first:
            instances[first] = ids[0]
        unread += [(mask, first) for mask in others if "_gtfine_" not in mask.lower()]
        listing.entries.append(Entry(owner if isinstance(owner, str) else None, first, []))
    if unread:
        message = (
            f"This is not read, since {tree.relative(unread[0][1])} is a mask of the same image "
            f"(files like this: {len(unread):,}). Keep one mask for each image."
        )
        listing.report("unread-masks", message, unread[0][0])
    # The images at the top are a README's, unless some of them have masks.
    folders = {folder_of(image) for image in groups if isinstance(image, str)}
    spare = (i for i in images if folder_of(i) in folders or folder_of(i) != str(tree.root))
    listing.entries += [Entry(image, None, []) for image in spare if image not in groups]
    for entry in listing.entries:
        entry.splits = [tree.split_at(entry.file) or tree.split_at(entry.image or "") or NO_SPLIT]
    listing.entries.sort(key=lambda entry: key(entry.image or entry.file))
    return listing, instances


def _preference(mask: str) -> tuple[bool, bool]:
    """Of an image's masks, pictures for people come last. Cityscapes' instances sort first."""
    name = mask.lower()
    return name.endswith((".jpg", ".jpeg")), bool(re.search(r"(colou?r|rgb)[^/]*(/[^/]*)?$", name))
