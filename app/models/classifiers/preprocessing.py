"""How an exported classifier's images are resized and normalised, and its classes' names."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import msgspec
import numpy as np
from PIL import Image

from ...core.index import Index
from ...words import pixel_size
from ..layouts import MAX_SIDE, Size, config_beside, metadata
from ..onnx_files import OnnxFile
from ..processing import Float32

Pixels = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]
_Channels = Annotated[tuple[float, ...], msgspec.Meta(min_length=1, max_length=3)]
_Spread = Annotated[float, msgspec.Meta(gt=0)]
_Spreads = Annotated[tuple[_Spread, ...], msgspec.Meta(min_length=1, max_length=3)]
_Share = Annotated[float, msgspec.Meta(ge=0.1, le=2)]
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_USUAL_SIDE, _USUAL_CROP = 224, 0.875
_CONVNEXT_WARPS_FROM = 384  # px


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, scale to 0 to 1, and normalise."""

    size_wh: Size
    resized: int | Size  # the short side, or both sides
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    resample: int = Image.Resampling.BILINEAR
    rounds_down: bool = False  # the crop's offset, as transformers does and torchvision does not

    def __str__(self) -> str:
        mean, std = (", ".join(f"{own:.3g}" for own in each) for each in (self.mean, self.std))
        crop = "" if self.resized == self.size_wh else "a centre crop of "
        return f"{crop}{pixel_size(*self.size_wh)}, with mean {mean} and std {std}"

    def input_of(self, image: Image.Image, channels: int) -> Float32:
        """Return the network's input, as (H, W, C)."""
        image, size = image.convert("L" if channels == 1 else "RGB"), self.resized
        if isinstance(size, int):
            short = min(image.size)
            size = int(size * image.width / short), int(size * image.height / short)
        spare = np.subtract(size, self.size_wh) / 2
        left, top = (np.floor if self.rounds_down else np.rint)(spare).astype(int).tolist()
        box = left, top, left + self.size_wh[0], top + self.size_wh[1]
        pixels = np.atleast_3d(np.asarray(image.resize(size, self.resample).crop(box), np.float32))
        mean, std = (np.resize(own, channels).astype("f4") for own in (self.mean, self.std))
        return np.asarray((pixels / 255 - mean) / std, np.float32)


class _Timm(msgspec.Struct):
    input_size: tuple[int, Pixels, Pixels]
    mean: _Channels
    std: _Spreads
    crop_pct: _Share = _USUAL_CROP
    crop_mode: Literal["center", "squash"] = "center"
    interpolation: Literal["nearest", "bilinear", "bicubic"] = "bicubic"


class _Config(msgspec.Struct):
    """What matters of `config.json` and `preprocessor_config.json`, of timm and of transformers."""

    pretrained_cfg: _Timm | None = None
    label_names: list[str] | None = None
    id2label: dict[int, str] | None = None
    size: dict[str, Pixels | None] | Pixels | None = None
    crop_size: dict[str, Pixels | None] | Pixels | None = None
    crop_pct: _Share | None = None
    do_center_crop: bool = True
    do_rescale: bool = True
    do_normalize: bool = True
    rescale_factor: _Spread = 1 / 255
    image_mean: _Channels | None = None
    image_std: _Spreads = (1,)
    resample: Literal[0, 1, 2, 3, 4, 5] = 2


@dataclass(frozen=True)
class Export:
    title: str
    names: list[str] | None
    choices: list[Preprocessing]  # several, where nothing says which is right


def recognise(file: OnnxFile, fixed_wh: Size | None, index: Index) -> Export:
    """Tell who exported a file, by its metadata or by the configs beside it."""
    if file.metadata.get("task") == "classify":
        names = metadata(file, "names", dict[int, str]) or {}
        size = fixed_wh or (metadata(file, "imgsz", tuple[Pixels, Pixels]) or (224, 224))[::-1]
        own = Preprocessing(size, size[0] if size[0] == size[1] else size)
        return Export("Ultralytics classifier", list(names.values()) or None, [own])
    config, images = (
        config_beside(file, f"{own}config.json", _Config) for own in ("", "preprocessor_")
    )
    listed = config.label_names or [name for _, name in sorted((config.id2label or {}).items())]
    usual = _usual(fixed_wh, index)
    if images.size or images.image_mean:
        return Export("Classifier", listed or None, [_of_transformers(images, fixed_wh, usual)])
    if timm := config.pretrained_cfg:
        size = fixed_wh or timm.input_size[:0:-1]
        scaled = int(size[0] / timm.crop_pct), int(size[1] / timm.crop_pct)
        resized = scaled if timm.crop_mode == "squash" else min(scaled)
        resample = Image.Resampling[timm.interpolation.upper()]
        own = Preprocessing(size, resized, timm.mean, timm.std, resample)
        return Export("timm classifier", listed or None, [own])
    normalisations = [_IMAGENET, ((0,), (1,)), ((0.5,), (0.5,)), ((0,), (1 / 255,))]
    if index.pixels is not None:  # training code for MNIST and CIFAR uses the dataset's own
        some = index.pixels[:: len(index.pixels) // 5000 + 1] / 255
        each = (np.atleast_1d(own((0, 1, 2))).clip(1e-3).round(3) for own in (some.mean, some.std))
        normalisations.insert(1, (tuple(next(each).tolist()), tuple(next(each).tolist())))
    choices = [replace(usual, mean=mean, std=std) for mean, std in normalisations]
    return Export("Classifier", listed or None, choices)


def _usual(fixed_wh: Size | None, index: Index) -> Preprocessing:
    """Small images are taken whole. Photos are cropped, as for ImageNet."""
    is_small = index.sizes_wh.max() < _USUAL_SIDE
    size = fixed_wh or (index.size_wh(0) if is_small else (_USUAL_SIDE, _USUAL_SIDE))
    is_whole = is_small or size[0] != size[1] or (index.sizes_wh == size).all()
    return Preprocessing(size, size if is_whole else int(size[0] / _USUAL_CROP))


def _of_transformers(config: _Config, fixed_wh: Size | None, usual: Preprocessing) -> Preprocessing:
    def sides(own: dict[str, int | None] | int | None) -> Size | None:
        own = {"shortest_edge": own} if isinstance(own, int) else own or {}
        width, height = (own.get(key) or own.get("shortest_edge") for key in ("width", "height"))
        return (width, height) if width and height else None

    size, resized = usual.size_wh, usual.resized
    if given := sides(config.size):
        crop = sides(config.crop_size) if config.do_center_crop else None
        is_short_side = isinstance(config.size, dict) and bool(config.size.get("shortest_edge"))
        size, resized = crop or given, given[0] if is_short_side or crop == given else given
        if config.crop_pct:
            resized = int(size[0] / config.crop_pct) if size[0] < _CONVNEXT_WARPS_FROM else size
        if fixed_wh and fixed_wh != size:
            size, resized = fixed_wh, fixed_wh
    mean, std = (
        (config.image_mean or (0,), config.image_std) if config.do_normalize else ((0,), (1,))
    )
    scale = 255 * config.rescale_factor if config.do_rescale else 255
    mean, std = (tuple(own / scale for own in each) for each in (mean, std))
    return Preprocessing(size, resized, mean, std, config.resample, rounds_down=True)
