"""The folders in which people keep masks and their images."""

import re
from functools import cached_property, lru_cache
from pathlib import Path

from ...storage.letter_case import folded
from ..export_marks import is_export_folder
from ..naming import split_in
from ..sidecar_labels.folders import Tree, split_of

_KINDS = {  # of folders, by their names without any split and separators
    "instances": r"segmentationobject(png)?|inst(ances?)?(masks?|labels?|ids)?|pedmasks",
    "masks": r"(seg(mentation)?|semantic|gt|binary|colou?r|png|rgb)?"
    r"(masks?|labels?|annotations?|annot|anns?|gts?|groundtruths?)(dir|png|rgb|ids)?"
    r"|seg(s|maps?|mentations?)?|semantic|segmentationclass(png|aug|raw)?|gt(fine|coarse)|trimaps",
    "images": r"(jpeg|png|rgb|original)?(images?|imgs?)(dir)?|photos|frames|rgb|leftimg8bit",
}
_SPLIT = re.compile(r"^(train(ing)?|val(id(ation)?)?|test(ing)?)|(train|val(id)?|test)$")
MASK_WORD = r"masks?|gt|labels?|seg|segmentation"
MASK_ENDING = re.compile(rf"[-_.]({MASK_WORD})$")  # of the stem of one that lies among images
_DEPTH = 3


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> tuple[str | None, str | None]:
    """Return the kind of files and the split that a folder is named after, as `trainannot` is."""
    plain = re.sub(r"[-_ ]", "", name.lower())
    split, rest = _SPLIT.search(plain), _SPLIT.sub("", plain)
    kind = next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, rest)), None)
    return kind, split_in(split[0]) if kind and split else split_of(name)


@lru_cache(maxsize=4096)
def _place(folder: str) -> tuple[str | None, str | None, tuple[str, ...]]:
    """Return the kind and the split of a folder in a tree, and the other names on its path."""
    parts = [(part, *meaning_of(part)) for part in folder.split("/") if part]
    kinds = {kind for _, kind, _ in parts}
    split = next((split for *_, split in parts if split), None)
    others = tuple(folded(part) for part, kind, split in parts if not (kind or split))
    return next((kind for kind in _KINDS if kind in kinds), None), split, others


class MaskTree(Tree):
    """A tree in which the folders of masks are usual ones too."""

    @cached_property
    def folders(self) -> list[Path]:
        found, level = [self.root], [self.root]
        for _ in range(_DEPTH):
            level = [
                folder / name
                for folder in level
                for name in self.listed(folder)[0]
                if any(meaning_of(name))
                and not folder.resolve().is_relative_to((folder / name).resolve())
                and (meaning_of(name)[0] or not is_export_folder(folder / name, None))
            ]
            found += level
        return found

    def place(self, file: str) -> tuple[str | None, str | None, tuple[str, ...]]:
        return _place(self.relative(file).rpartition("/")[0])

    def split_at(self, file: str) -> str | None:
        return self.place(file)[1]

    def holds_instances(self, file: str) -> bool:
        return self.place(file)[0] == "instances"

    def may_hold_masks(self) -> bool:
        """Look at names alone, and at no folder that is not listed already."""
        if any(meaning_of(folder.name)[0] in ("masks", "instances") for folder in self.folders[1:]):
            return True
        names = (name for folder in self.folders for name in self.listed(folder)[1][:200])
        return any(MASK_ENDING.search(name.lower().rpartition(".")[0]) for name in names)
