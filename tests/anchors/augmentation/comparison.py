"""Compare the simulation with what a framework's own loader gave for `scenes`."""

from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np

import anchorscope
from anchorscope.anchors.augmentation import pipeline
from anchorscope.anchors.augmentation.base import Draws
from anchorscope.anchors.simulation import runs
from anchorscope.anchors.simulation.results import ObjectResults, Schedule, run_of, simulation_of
from anchorscope.anchors.tiling import Tiling, cut

from .scenes import BANDS, object_bands
from .tape import Tape

RECORDED = Path(__file__).parent / "recorded"
TOLERANCE = 0.02  # of the share that survives
_COPIES = 50


def classes_of(data):
    return np.array(data.objects["category"].to_pylist(), int)


def replay(run, image, seed):
    """Make one sample with a tape's draws."""
    tape = Tape(seed)

    class Taped(Draws):
        def others(self, count):
            return np.array([tape.image(len(run.training_set)) for _ in range(count)], int)

        def chance(self, probability, count):
            return np.array([tape.chance(probability) for _ in range(count)], bool)

    def draws(images, load, rng, *args, **options):
        return Taped(images, load, tape, *args, **options)

    with patch.object(runs, "Draws", draws), patch.object(pipeline, "_MOST_REDRAWS", 0):
        return run.batches(0, 0, np.array([image]))


def assert_same_samples(data, recipe, samples, pixels):
    """Each sample is None if it is discarded, or else its size and its rows of class and xyxy."""
    run, classes = run_of(data.workspace, recipe, Schedule(1)), classes_of(data)
    for seed, expected in enumerate(samples):
        batches = replay(run, seed % len(run.training_set), seed)
        ours = batches.samples
        if expected is None:
            # MMDetection also discards a crop that holds a box but none of its polygon.
            emptied = run.training_set.polygons and not ours.boxes.kept.any()
            assert ours.rejected[0] or emptied, seed
            continue
        assert not ours.rejected[0], seed
        # A pipeline's last padding may be the recipe's `resize.pad_multiple`.
        assert expected["size"] in np.hstack([ours.sizes_wh, batches.inputs_wh]).T.tolist(), seed
        boxes = ours.boxes.take(np.flatnonzero(ours.boxes.kept))
        rows = np.vstack([classes[boxes.objects], boxes.xyxy]).T
        theirs = np.reshape(expected["boxes"], (-1, 5))
        assert Counter(rows[:, 0].tolist()) == Counter(theirs[:, 0].tolist()), seed
        if len(rows):
            errors = np.abs(rows[:, None] - theirs).max(axis=2)
            errors[rows[:, :1] != theirs[:, 0]] = np.inf
            assert max(errors.min(axis=0).max(), errors.min(axis=1).max()) < pixels, seed


def assert_same_tiles(image):
    """Each of an image's tiles is a window, and rows of a box's number and its xywh there."""
    x, y, w, h = np.array(image["boxes"], float).T
    xyxy, size_wh = np.stack([x, y, x + w, y + h]), np.reshape(image["size"], (2, 1))
    ours = cut(Tiling(**image["tiling"]), size_wh, xyxy, np.zeros(len(x), int))
    starts, ends = np.split(ours.parts_xyxy, 2)
    rows = np.vstack([ours.part_boxes, starts, ends - starts]).T
    assert image["tiles"] == [
        [window, rows[ours.labelled & (ours.part_tiles == tile)].tolist()]
        for tile, window in enumerate(ours.windows.T.tolist())
    ]


def simulated_by_band(data, recipe, epochs):
    """Return how many objects of each band are offered in an epoch, and how many are seen."""
    # Each image is there several times over, which is quicker than as many short epochs.
    items = np.repeat(np.arange(len(data)), _COPIES)
    recipe = anchorscope.recipe(recipe, {"augmentation.batch": recipe.augmentation.batch * _COPIES})
    simulation = simulation_of(data.workspace, recipe, Schedule(epochs // _COPIES), items)
    rows = np.flatnonzero(~data.objects["crowd"].to_numpy())
    results, bands = ObjectResults(simulation, rows), object_bands()[classes_of(data)[rows]]
    return [np.bincount(bands, own) / epochs for own in (results.offered, results.seen)]


def assert_same_shares(offered, ours, theirs):
    """Both are shares of our count of offers, so a wrong number of images in a sample shows too."""
    gaps = (ours - theirs) / offered
    assert np.abs(gaps).max() < TOLERANCE, dict(zip(BANDS, gaps.round(3).tolist(), strict=True))
