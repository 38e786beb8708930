import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError, OutputError
from anchorscope.browse.overview import notices
from anchorscope.core import segments
from tests.coco_samples import SKY, add_panoptic, segment_map
from tests.samples import codes, ids


def test_each_png_is_decoded_once_and_only_when_used(coco, monkeypatch):
    decoded, decode = [], segments.decode_image

    def counting(path, size_wh):
        decoded.append(path.name)
        return decode(path, size_wh)

    monkeypatch.setattr(segments, "decode_image", counting)
    data = anchorscope.open(add_panoptic(coco))
    assert (ids(data.objects), codes(data), decoded) == (["1/1", str(SKY), "2/1"], [], [])
    assert data.objects["source_id"].to_pylist() == ["1", str(SKY), "1"]
    assert np.array_equal(data.mask("1/1"), segment_map() == 1)
    assert np.array_equal(data.mask(SKY), segment_map() == SKY)
    assert decoded == ["a.png"]
    assert data.image(1)[25, 25].tolist() == [100] * 3  # the image, not its namesake PNG


def test_beside_instances_it_is_an_alternative(coco):
    file = add_panoptic(coco)
    assert len(coco.open().objects) == 6
    assert "annotations/panoptic_val2017.json" in notices(coco.open().workspace)[0]
    coco.file.unlink()
    file.with_suffix("").rename(coco.root / file.stem)  # where Detectron2 keeps them
    data = anchorscope.open(coco.root)
    assert (data.mask(SKY).sum(), notices(data.workspace)) == (3500, [])
    with pytest.raises(OutputError, match="dataset's own files"):
        anchorscope.export(data, coco.root / file.stem / "a.png", item_id=1)
    coco.images.rename(coco.root.with_name("elsewhere"))
    assert "Placeholders" in notices(anchorscope.open(coco.root).workspace)[0]  # and not the PNGs


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda png: png.unlink(), "a.png is not in the folder panoptic_val2017"),
        (lambda png: png.write_bytes(png.read_bytes()[:90]), "a.png cannot be decoded"),
        (lambda png: Image.new("RGB", (160, 200)).save(png), "160×200, but its image is 200×160"),
        (lambda png: Image.new("RGB", (200, 160)).save(png), f"No pixel of a.png has the ID {SKY}"),
        (lambda png: png.symlink_to(png.rename(png.parents[3] / "a.png")), "leads out of"),
    ],
)
def test_a_bad_png_is_the_problem_of_its_own_masks(coco, damage, cause):
    file = add_panoptic(coco)
    data = anchorscope.open(file)
    assert data.mask(SKY).any()
    damage(file.with_suffix("") / "a.png")
    with pytest.raises(DatasetError, match=cause) as raised:
        data.mask(SKY)
    assert str(coco.root) not in str(raised.value)
    assert data.mask("2/1").sum() == 600


@pytest.mark.parametrize(
    ("change", "found", "left"),
    [
        (lambda listed: listed[1].update(image_id=99), ["unknown-image"], 2),
        (lambda listed: listed[1].update(image_id=1), ["repeated-segments"], 2),
        (lambda listed: listed[1].update(segments_info=5), ["bad-record"], 2),
        (lambda listed: listed[0]["segments_info"].insert(0, "junk"), ["bad-record"], 3),
        (
            lambda listed: listed[1]["segments_info"].extend(listed[1]["segments_info"]),
            ["repeated-object-id"],
            4,
        ),
        (lambda listed: listed[0].update(file_name="../../old/a.png"), [], 3),
        (lambda listed: listed[0]["segments_info"][1].update(bbox=None, area=None), [], 3),
    ],
)
def test_one_odd_annotation_spares_the_rest(coco, change, found, left):
    data = anchorscope.open(add_panoptic(coco, change))
    assert (codes(data), len(data.objects), data.mask(SKY).sum()) == (found, left, 3500)
    sky = data.objects.select(["item_id", "bbox", "area"]).to_pylist()[1]
    assert sky == {"item_id": "1", "bbox": [0, 0, 200, 160], "area": 3500}
