"""Verdicts, causes, sentences and warnings, on boxes whose IoUs are worked by hand."""

import pytest

from tests.anchors.images import assign

FASTER = "torchvision-faster-rcnn"
SQUARE = [272, 272, 256, 256]


def why(preset, *boxes, number=0, **options):
    return assign(preset, *boxes, **options).explain(number, fixes=False)


def test_the_sentence_for_a_small_thin_object():
    # 5.4×24.6 becomes 9×41, inside the 22.6×45.3 anchor: 369 / 1024 = 0.36.
    found = why("detectron2-faster-rcnn", [120, 119.7, 5.4, 24.6], size=(640, 480))
    assert found.text == (
        "9×41 px after resizing ×1.67. Its best anchor (stride 4, 23×45) reaches IoU 0.36, short "
        f"of 0.70, so it trains only through the fallback, with {found.positives} positive "
        "anchors. It is too small for the smallest anchor. It is also too tall for the nearest "
        "anchor ratio: its height over width is 4.55, against 2."
    )


@pytest.mark.parametrize(
    ("preset", "box", "verdict", "cause", "iou", "words"),
    [
        (FASTER, [384, 384, 32, 32], "matched", None, 1, "where 0.70 is enough"),
        (FASTER, [396, 396, 8, 8], "rescued", "too-small", 64 / 1012, "too small"),
        (FASTER, [0, 0, 800, 800], "rescued", "too-large", 512**2 / 800**2, "too large"),
        (FASTER, [355, 355, 90, 90], "rescued", "between-sizes", 4140 / 8100, "sizes 64 and 128"),
        (FASTER, [336, 396, 128, 8], "rescued", "aspect-ratio", 368 / 1668, "0.0625, against 0.5."),
        (
            "mmdet-faster-rcnn",
            [396, 396, 8, 8],
            "unreachable",
            "too-small",
            1 / 16,
            "the 0.30 that",
        ),
        (
            "mmdet-atss",
            [402, 402, 4, 4],
            "unreachable",
            "between-grid-points",
            1 / 256,
            "0 of those",
        ),
        (
            "torchvision-fcos",
            [402, 402, 4, 4],
            "unreachable",
            "between-grid-points",
            None,
            "none does",
        ),
        # At 640, 2×2.6 against 10×13.
        ("yolov5", [400, 400, 2.5, 3.25], "unreachable", "too-small", None, "factor of 5.00"),
        ("ultralytics-yolo11", [402, 402, 4, 4], "matched", None, None, "enlarged to 16×16"),
    ],
)
def test_verdict_and_cause(preset, box, verdict, cause, iou, words):
    found = why(preset, box)
    assert (found.verdict, found.cause) == (verdict, cause)
    assert found.best_iou == (iou and pytest.approx(iou, rel=1e-4))
    assert words in found.text


def test_between_grid_points():
    # The anchor's own shape, but 8 px off on both axes: 24×24 shared, of 1472.
    changes = {"levels.strides": [16], "shapes.sizes": [[32]], "shapes.ratios": [[1]]}
    found = why(FASTER, [392, 392, 32, 32], changes=changes)
    assert (found.cause, found.best_iou) == ("between-grid-points", pytest.approx(576 / 1472))


def test_the_border():
    # The square anchors start at −8 or at 8. The first would share 112 of 128 px, for 0.875.
    found = why(
        "py-faster-rcnn", [0, 200, 112, 128], size=(600, 600), changes={"matching.high": 0.85}
    )
    assert (found.cause, found.best_iou) == ("image-border", pytest.approx(104 / 136))
    assert "cross the image's border" in found.text


def test_a_box_that_no_anchor_reaches_blames_the_border_and_no_rival():
    found = why("py-faster-rcnn", SQUARE, [0, 0, 4, 4], number=1)
    assert (found.verdict, found.cause, found.rival) == ("outbid", "image-border", None)


def test_an_older_yolo11_loses_a_box_between_its_points():
    found = why("ultralytics-yolo11", [400.5, 400.5, 4, 4], changes={"matching.enlarge_under": 0})
    assert (found.verdict, found.cause, found.positives) == (
        "unreachable",
        "between-grid-points",
        0,
    )


@pytest.mark.parametrize(
    ("preset", "verdict", "words"),
    [
        (FASTER, "outbid", "go to box 0, which has the very same box and comes first"),
        ("mmdet-faster-rcnn", "rescued", "It trains only through the fallback."),
        ("torchvision-fcos", "outbid", "box 0"),
    ],
)
def test_the_second_of_two_identical_boxes_names_its_rival(preset, verdict, words):
    found = why(preset, SQUARE, SQUARE, number=1)
    assert (found.verdict, found.cause, found.rival) == (verdict, "rival", "0")
    assert words in found.text


def test_a_small_object_is_outbid_by_the_one_around_it():
    found = why(FASTER, [100, 100, 9, 9], [398, 398, 4, 4], [384, 384, 32, 32], number=1)
    assert (found.verdict, found.rival) == ("outbid", "2")
    assert "box 2, which overlaps them better" in found.text
    assert "too small" in found.text


def test_a_crowd_that_is_set_to_hide_anchors_is_the_rival():
    changes = {"matching.crowd_overlap": 0.5}
    result = assign(
        "mmdet-faster-rcnn", [384, 384, 32, 32], [0, 0, 800, 800], crowds=[1], changes=changes
    )
    found = result.explain(0, fixes=False)
    assert (found.verdict, found.rival) == ("outbid", "1")
    assert "lie on the crowd box 1" in found.text
    assert "best anchor" not in found.text
    assert result.explain(0).fixes[-1].changes == {"matching.crowd_overlap": 0}


@pytest.mark.parametrize(
    ("preset", "boxes", "crowds", "cause", "words"),
    [
        (FASTER, [SQUARE, SQUARE], [0], "crowd", "it is a crowd"),
        (FASTER, [[5, 5, 0, 9], SQUARE], [], "discarded-box", "no area"),
        (FASTER, [[5, 5, 1, 9]], [], "skipped-image", "every box has a side of 1 px or less"),
        ("yolov5", [SQUARE, [900, 5, 9, 9]], [], "skipped-image", "box [900, 5, 9, 9]"),
    ],
)
def test_dropped_objects_say_why(preset, boxes, crowds, cause, words):
    found = assign(preset, *boxes, crowds=crowds).explain(0)
    assert (found.verdict, found.cause, found.fixes) == ("dropped", cause, [])
    assert words in found.text


@pytest.mark.parametrize(
    ("preset", "boxes", "words"),
    [
        ("py-faster-rcnn", [[0, 0, 4, 4]], "overlaps box 0. So every anchor ties as its best"),
        ("py-faster-rcnn", [[0, 0, 4, 4]], "The sampler keeps 128 of the"),
        (
            "fei-cocoapi",
            [SQUARE, [0, 0, 4, 4]],
            "overlaps box 1. "
            "So the first anchor, in the top-left corner, turns positive, for box 0",
        ),
        ("ultralytics-yolo11", [SQUARE], "candidates only"),
        (FASTER, [], "Training skips this whole image"),
    ],
)
def test_startling_things_about_an_image(preset, boxes, words):
    assert any(words in warning for warning in assign(preset, *boxes).warnings)


@pytest.mark.parametrize(
    ("preset", "box", "crowds", "words"),
    [
        ("fei-cocoapi", [264, 104, 128, 128], [], "identical to this box would score 0.97"),
        ("py-faster-rcnn", SQUARE, [0], "keeps crowds"),
        (FASTER, SQUARE, [0], "trained as background"),
        (FASTER, [399, 399, 2, 2], [], "makes every tie positive"),
        ("yolov5", [360, 260, 80, 80], [], "twice"),
    ],
)
def test_startling_things_about_an_object(preset, box, crowds, words):
    found = why(preset, box, [700, 500, 50, 50], size=(800, 600), crowds=crowds)
    assert any(words in warning for warning in found.warnings)


def test_an_ordinary_image_has_no_warnings():
    result = assign(FASTER, SQUARE)
    assert result.warnings == result.explain(0).warnings == []


def test_a_border_test_after_matching_ignores_what_it_made_positive():
    box = [0, 384, 28, 32]  # its best anchor runs from −4 to 28
    plain, tested = (
        assign(FASTER, box, changes={"border.mode": mode}) for mode in ("off", "after")
    )
    crossing = plain.anchors[:, 0] < 0
    assert (plain.labels[crossing] == 1).any()
    assert (tested.labels[crossing] == -1).all()
    assert tested.positives == [pair for pair in plain.positives if not crossing[pair[0]]]
