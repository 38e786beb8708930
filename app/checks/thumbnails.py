"""The thumbnails that a scan leaves in the cache, so that the grid need read no image."""

from collections.abc import Iterable, Mapping
from itertools import islice

from ..progress import Progress
from ..storage.decoding import Size, decode_image
from ..storage.files import ImageFile
from ..storage.thumbnails import (
    Encoded,
    keep_thumbnails,
    kept_thumbnail,
    scale_for,
    shrink,
    thumbnail_key,
    worth_preparing,
)
from ..workspace import Workspace


def thumbnails_of(file: ImageFile, size_wh: Size, sizes: Iterable[int]) -> dict[int, Encoded]:
    """Make a thumbnail of each size, the very same that the server would make."""
    whole = (0, 0, *size_wh)
    decoded = {size: decode_image(file, size_wh, scale_for(whole, size))[0] for size in sizes}
    return {size: shrink(image, size_wh, whole, size) for size, image in decoded.items()}


class WantedThumbnails:
    """The thumbnails that the cache lacks and has room for. Images are given by their rows."""

    def __init__(
        self, workspace: Workspace, files: Mapping[int, ImageFile], progress: Progress
    ) -> None:
        self._data, self._files = workspace, files
        wanted = workspace.leaves_thumbnails
        if wanted is None:
            wanted = bool(workspace.scheduler) or workspace.pixel_source.is_remote
        self._sizes, count = worth_preparing(len(files) if wanted else 0)
        self._lacking = set()
        for done, row in enumerate(islice(files, count)):
            if not done % 256:
                progress("finding thumbnails", done / count)
            if not kept_thumbnail(self._key(row, self._sizes[0])):
                self._lacking.add(row)

    def sizes(self, row: int) -> tuple[int, ...]:
        """The sizes to make of one image, if any."""
        return self._sizes if row in self._lacking else ()

    def keep(self, made: Mapping[int, Mapping[int, Encoded]]) -> None:
        """Put thumbnails, given by row and then by size, into the cache."""
        if made:
            keep_thumbnails(
                {self._key(row, size): own[size] for row, own in made.items() for size in own}
            )

    def _key(self, row: int, size: int) -> str:
        stamp = self._data.pixel_source.stamp_of(row, self._files[row])
        return thumbnail_key(stamp, (0, 0, *self._data.index.size_wh(row)), size)
