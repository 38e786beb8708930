"""The folders in which people keep masks and their images."""

import os
import re
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from ...storage.letter_case import folded
from ..export_marks import is_export_folder
from ..naming import first_entries, is_tool_folder, split_in
from ..sidecar_labels.folders import Tree, split_of

_KINDS = {  # of folders, by their names without any split and separators
    "instances": r"segmentationobject(png)?|inst(ances?)?(masks?|labels?|ids)?|pedmasks",
    "masks": r"(seg(mentation)?|semantic|gt|binary|colou?r|png|rgb)?"
    r"(masks?|labels?|annotations?|annot|anns?|gts?|groundtruths?)(dir|png|rgb|ids)?"
    r"|seg(s|maps?|mentations?)?|semantic|segmentationclass(png|aug|raw)?|gt(fine|coarse)|trimaps"
    r"|(1st|2nd)manual",
    "images": r"(jpeg|png|rgb|original)?(images?|imgs?)(dir)?|photos|frames|rgb|leftimg8bit",
}
_SPLIT = re.compile(r"^(train(ing)?|val(id(ation)?)?|test(ing)?)|(train|val(id)?|test)$")
MASK_WORD = r"masks?|gt|labels?|seg|segmentation|anno(tation)?|ground_?truth"
# Of the stem of a mask that lies among images. The last two are of an image's first or second.
MASK_ENDING = re.compile(rf"[-_.]({MASK_WORD}|mask_\d|manual\d|(1st|2nd)ho)$")
_LOOSE_DEPTH = 4
_MAX_LOOKED_AT = 40  # folders, for a sign of masks
_ENDS_AS_MASKS = re.compile(rf"(^|[-_ ])({MASK_WORD}|lab|ground.truth)s?$", re.I)
_OF_FACES = re.compile(r"(with(out)?|non?|face|(in)?correct)[-_ ]*mask", re.I)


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

    def _enters(self, folder: Path, name: str) -> bool:
        kind, split = meaning_of(name)
        return bool(kind or (split and not is_export_folder(folder / name, None)))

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

    def is_mask(self, file: str) -> bool:
        stem = file.rpartition(".")[0].lower()
        return self.place(file)[0] in ("masks", "instances") or bool(MASK_ENDING.search(stem))


class LooseTree(MaskTree):
    """Masks in folders of any names: one for each class or patient, or `ISIC_GroundTruth`."""

    @cached_property
    def folders(self) -> list[Path]:
        found, level = [self.root], [self.root]
        for _ in range(_LOOSE_DEPTH):
            below = (folder / name for folder in level for name in self.listed(folder)[0])
            level = [own for own in below if _is_entered(own) and not is_export_folder(own, None)]
            found += level
        return found

    @cached_property
    def _places(self) -> dict[str, tuple[str | None, str | None, tuple[str, ...]]]:
        """A folder beside one of masks is taken for their images', unless one is named so."""
        usual = {self.root: ""}  # each folder's path, as it would be with usual names
        for folder in self.folders:
            kinds = {name: _loose_kind(name) for name in self.listed(folder)[0]}
            has_others = "masks" in kinds.values() and "images" not in kinds.values()
            for name, kind in kinds.items():
                is_free = not (kind or split_of(name) or _OF_FACES.search(name))
                kind = "images" if has_others and is_free else kind
                own = f"{split_in(name) or ''}/{kind}" if kind and not meaning_of(name)[0] else name
                usual[folder / name] = f"{usual[folder]}/{own}"
        return {str(folder): _place(own) for folder, own in usual.items()}

    def place(self, file: str) -> tuple[str | None, str | None, tuple[str, ...]]:
        return self._places.get(file.rpartition(os.sep)[0]) or super().place(file)

    def is_mask(self, file: str) -> bool:
        return super().is_mask(file) or is_twin(file)

    def may_hold_masks(self) -> bool:
        """Look at the first names in a few folders, since there may be a thousand classes."""
        waiting = [self.root]
        for folder in islice(waiting, _MAX_LOOKED_AT):
            listed = first_entries(folder)
            below = [Path(own) for own in listed if own.is_dir() and _is_entered(Path(own))]
            if any(_loose_kind(own.name) == "masks" for own in below):
                return True
            if any(MASK_ENDING.search(own.name.rpartition(".")[0].lower()) for own in listed):
                return True
            if any(is_twin(own.path) for own in listed[:20]):
                return True
            waiting += below[:8]
        return False


def is_twin(file: str) -> bool:
    """Whether this is `a.png`, with `a.jpg` beside it."""
    return file.endswith(".png") and os.path.lexists(f"{file[:-4]}.jpg")


def _is_entered(folder: Path) -> bool:
    return not (is_tool_folder(folder.name) or folder.is_symlink())


def _loose_kind(name: str) -> str | None:
    is_masks = _ENDS_AS_MASKS.search(name) and not _OF_FACES.search(name)
    return meaning_of(name)[0] or ("masks" if is_masks else None)
