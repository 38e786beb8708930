"""Images as a trainer can read them: of a type that it knows, and with no EXIF rotation."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...errors import DatasetError
from ...progress import Progress, tracked
from ...storage.decoding import Description, decode_image, describe
from ...storage.files import ImageFile
from ...workspace import Workspace

JPEG = {"JPEG": (".jpg", ".jpeg")}
# What both Ultralytics and torchvision's ImageFolder take.
USUAL_TYPES = JPEG | {
    "PNG": (".png",),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
}
_LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".avif")


def encoded(image: Image.Image, suffix: str) -> IO[bytes]:
    """Return an image as a JPEG if the suffix names one, or else as a PNG. It has no EXIF."""
    image.info.clear()
    if suffix.lower() in JPEG["JPEG"]:
        image.save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    else:
        image.save(file := io.BytesIO(), "PNG", compress_level=1)
    file.seek(0)
    return file


def examine(
    workspace: Workspace, files: Mapping[int, ImageFile], progress: Progress
) -> dict[int, Description | None]:
    """Read the header of each file that is on this machine. None stands for a damaged one."""
    known: dict[ImageFile, Description] = workspace.cache.get(("image headers",), lambda _: {})
    local = {row: file for row, file in files.items() if file.is_local}
    for file in tracked(local.values(), progress, "reading the images' headers", every=256):
        if file not in known:
            with suppress(DatasetError):
                known[file] = describe(file)
    return {row: known.get(file) for row, file in local.items()}


class DrawnFile(ImageFile):
    """A file that is made when it is opened."""

    __slots__ = ()

    @property
    def stamp(self) -> str:
        return str(id(self))

    @property
    def size(self) -> None:
        return None


@dataclass(frozen=True, slots=True, eq=False)
class PackedImage(DrawnFile):
    """One image of MNIST, CIFAR or their like."""

    pixels: NDArray[np.uint8]  # of all the images
    row: int
    suffix: ClassVar[str] = ".png"

    @property
    def name(self) -> str:
        return f"{self.row}{self.suffix}"

    def open(self) -> IO[bytes]:
        return encoded(Image.fromarray(self.pixels[self.row]), self.suffix)


@dataclass(frozen=True, slots=True)
class Redrawn(DrawnFile):
    """An image as it is shown here. A file that is so already, and of the right type, is copied."""

    file: ImageFile
    size_wh: tuple[int, int]  # as its annotations have it
    suffix: str

    @staticmethod
    def if_needed(
        file: ImageFile,
        header: Description | None,
        size_wh: tuple[int, int],
        types: Mapping[str, Sequence[str]],
    ) -> tuple[ImageFile, str]:
        """Return the file for a trainer, and why it is saved anew: "type", "turned" or "".

        Without a header, as at a URL, its name tells its type, and a rotation is met in writing.
        """
        suffix = PurePosixPath(file.name).suffix
        named = next((kind for kind, endings in types.items() if suffix.lower() in endings), "")
        kind = header.format if header else named
        change = "type" if kind not in types else "turned" if header and header.is_turned else ""
        if change:
            kind = "JPEG" if suffix.lower() in _LOSSY or "PNG" not in types else "PNG"
        elif header and named and (suffix in types[kind] or len(types) > 1):
            return file, ""
        return Redrawn(file, size_wh, suffix if suffix in types[kind] else types[kind][0]), change

    @property
    def name(self) -> str:
        return self.file.name

    def fetched(self, keep: bool = True) -> ImageFile:
        return replace(self, file=self.file.fetched(keep))

    def open(self) -> IO[bytes]:
        header = describe(self.file)
        if self.suffix in USUAL_TYPES.get(header.format, ()) and not header.is_turned:
            return self.file.open()
        return encoded(decode_image(self.file, self.size_wh)[0], self.suffix)
