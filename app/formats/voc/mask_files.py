"""Find a VOC dataset's masks, without the imports that reading them takes."""

from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import stem_of

MaskFiles = tuple[str | None, str | None]  # an image's mask of classes, and that of instances
FOLDERS = ("SegmentationClass", "SegmentationObject")


def mask_files(tree: Tree) -> dict[str, MaskFiles]:
    """Return the masks by their images' stems."""
    present = {name.lower(): tree.root / name for name in tree.listed(tree.root)[0]}
    classes, instances = (
        {stem_of(file): file for file in tree.files_in(folder, (".png",))} if folder else {}
        for folder in (present.get(name.lower()) for name in FOLDERS)
    )
    return {stem: (classes.get(stem), instances.get(stem)) for stem in classes | instances}
