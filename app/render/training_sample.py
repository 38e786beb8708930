"""The pixels of a training sample: its images, warped and mixed as its boxes were."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from ..anchors.augmentation.samples import projected
from ..anchors.simulation.sample import Sample
from ..storage.large_images import Resizable
from ..storage.thumbnails import Encoded, View, encode, scaled_size
from ..workspace import Workspace
from .thumbnails import SourceImage, placeholder

Decode = Callable[[int, float], Resizable]
"""Gives the whole image in an item's row, at a scale or finer."""

# YOLO's padding. The other frameworks pad with the mean colour, which is within 10 levels of it.
PADDING = (114, 114, 114)
_MAX_SHOWN_SIDE = 4096
_ABSENT_SIDE = 768


def render_sample(sample: Sample, decode: Decode, zoom: float = 1) -> Image.Image:
    """Return a sample in RGB, `zoom` times as large as the network gets it. Colours are kept."""
    size_wh = scaled_size(sample.transform.image_wh, zoom)
    sheets: list[Image.Image] = []  # where one is clear, it still has the padding's colour
    opacities = sample.layers.opacities.tolist()
    for opacity, layers in groupby(range(len(opacities)), opacities.__getitem__):
        sheet = Image.new("RGBA", size_wh, (*PADDING, 0))
        for layer in layers:
            _draw(sheet, sample, layer, decode, zoom)
        if opacity < 1 and sheets:  # mixup blends two whole samples, with their padding
            under = sheets.pop()
            covered = ImageChops.lighter(under.getchannel("A"), sheet.getchannel("A"))
            sheet = Image.blend(under, sheet, opacity)
            sheet.putalpha(covered)
        sheets.append(sheet)
    canvas = Image.new("RGB", size_wh, PADDING)
    for sheet in sheets:
        canvas.paste(sheet, mask=sheet)
    return canvas


def _draw(sheet: Image.Image, sample: Sample, layer: int, decode: Decode, zoom: float) -> None:
    layers = sample.layers
    clip = np.nan_to_num(layers.clips[:, layer] * zoom).clip(0, sheet.size * 2)
    left, top, right, bottom = np.rint(clip).astype(int).tolist()
    start, sides = layers.windows[:2, layer], layers.windows[2:, layer] - layers.windows[:2, layer]
    pasted = [own for k, own in sample.outlines.items() if sample.boxes.layers[k] == layer]
    if not (left < right and top < bottom and (sides > 0).all()):
        return
    if layers.pasted[layer] and not pasted:
        return

    # A warp reads only four pixels for each that it writes, so the image is shrunk before it.
    item, scales = int(layers.items[layer]), np.minimum(sample.scales[:, layer] * zoom, 1)
    width, height = np.ceil(sides * scales - 1e-6).clip(min=1).astype(int).tolist()
    window = View((start[0], start[1], sides[0], sides[1]), (width, height))
    image = decode(item, float(scales.max()))
    part = window.cut(image, sample.index.size_wh(item), Image.Resampling.BILINEAR)

    to_clip = np.array([[zoom, 0, -left], [0, zoom, -top], [0, 0, 1]]) @ layers.matrices[..., layer]
    from_part = np.diag([sides[0] / width, sides[1] / height, 1])
    from_part[:2, 2] = start
    inverse = np.linalg.pinv(to_clip @ from_part)
    warped = part.convert("RGBA").transform(
        (right - left, bottom - top),
        Image.Transform.PERSPECTIVE,
        (inverse.ravel()[:8] / inverse[2, 2]).tolist(),
        Image.Resampling.BILINEAR,
    )
    mask = warped.getchannel("A")
    if pasted:
        objects = Image.new("L", warped.size)
        for outline in pasted:
            # Pillow puts whole coordinates at the pixels' centres.
            points = np.column_stack(projected(to_clip, *outline)) - 0.5
            ImageDraw.Draw(objects).polygon(points.clip(-1e6, 1e6).round().ravel().tolist(), 255)
        mask = ImageChops.darker(mask, objects)
    sheet.paste(warped, (left, top), mask)


def shown_sample(workspace: Workspace, sample: Sample) -> Encoded:
    """Return a sample for the browser."""
    return encode(sample_image(workspace, sample, _MAX_SHOWN_SIDE))


def sample_image(workspace: Workspace, sample: Sample, max_side: int) -> Image.Image:
    """Draw a sample. An image that cannot be read is hatched."""

    def decode(item: int, scale: float) -> Resizable:
        source = SourceImage(workspace, item)
        if image := source.decode(scale):
            return image
        size_wh = scaled_size(source.size_wh, _ABSENT_SIDE / max(source.size_wh))
        shade = 24 + 8 * (item % 5)  # so that the images of a mosaic can be told apart
        ground = Image.new("RGBA", size_wh, (shade, shade + 2, shade + 8))
        return Image.alpha_composite(ground, placeholder(size_wh, "")).convert("RGB")

    zoom = min(1, max_side / max(sample.transform.image_wh))
    return render_sample(sample, decode, zoom)
