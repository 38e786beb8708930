"""The new train and val split."""

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.exports.splitting import stratify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("seed", range(3))
def test_each_of_many_labels_gets_its_share(seed):
    held = np.random.default_rng(seed).random((1000, 30)) < 0.4 / np.arange(1, 31)
    held = np.column_stack([held, ~held.any(axis=1)])
    in_val = stratify(np.argwhere(held).T, np.ones(1000, int), 0.2, seed)
    misses = abs(held[in_val].sum(axis=0) - 0.2 * held.sum(axis=0))
    # A random split misses the most common category by 7 on average, and one of 25 images by 1.6.
    assert misses.mean() < 0.7
    assert abs(in_val.sum() - 200) <= 10


def test_train_keeps_every_category():
    in_val = stratify(np.array([range(6), [0, 1, 1, 2, 2, 2]]), np.ones(6, int), 0.9, 0)
    assert [in_val[:1].sum(), in_val[1:3].sum(), in_val[3:].sum()] == [0, 1, 2]


def test_copies_stay_together_and_a_seed_gives_its_split_again(tmp_path):
    random = np.random.default_rng(0)

    def photo():
        return Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8)).resize((64, 64))

    for folder in ("train/cat", "train/dog", "test/cat"):
        (tmp_path / "pets" / folder).mkdir(parents=True)
    for number in range(8):
        folder, image = tmp_path / "pets/train/cat", photo()
        image.save(folder / f"{number}_a.png")
        image.save(folder / f"{number}_b.png")
        image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(
            folder / f"{number}_c.jpg", quality=90
        )
        for copy in ("abc123", "def456"):
            photo().save(tmp_path / f"pets/train/dog/{number}_jpg.rf.{copy}.jpg")
    image.save(tmp_path / "pets/test/cat/x.png")
    data = anchorscope.open(tmp_path / "pets")

    def val_of(name, seed):
        with pytest.warns(
            UserWarning, match="test split stays, and has near-duplicates of 3 images"
        ):
            [out] = anchorscope.export(data, tmp_path / name, val=0.25, seed=seed)
        assert (out / "test/cat/x.png").exists()
        for kind, copies in ("cat", 3), ("dog", 2):
            photos = [file.name[0] for file in (out / "val" / kind).iterdir()]
            assert (len(photos), len(set(photos))) == (2 * copies, 2)
        return sorted(file.name for file in out.glob("val/*/*"))

    assert val_of("a", 1) == val_of("b", 1) != val_of("c", 2)


def test_all_tiles_of_an_image_are_in_one_split(coco, tmp_path):
    for name, shade in zip("abcd", (0, 60, 120, 180), strict=True):
        Image.new("L", (200, 160), shade).save(coco.images / f"{name}.png")
    recipe = anchorscope.recipe("yolov5", {"tiling.size": 120})
    options = {"format": "yolo", "tiled": True, "val": 0.25}
    [out] = anchorscope.export(coco.open(), tmp_path / "out", recipe, **options)
    train, val = (
        {file.name[0] for file in out.glob(f"images/{own}/*")} for own in ("train", "val")
    )
    assert (bool(val), train & val, train | val) == (True, set(), set("abcd"))
