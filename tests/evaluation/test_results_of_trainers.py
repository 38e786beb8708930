"""Results as trainers write them: their files, and how they name images and classes."""

import bz2
import gzip
import json
import lzma
import pickle
import shutil

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import anchorscope
from anchorscope.evaluation.results import files
from anchorscope.formats.opening import is_stale
from tests.formats.sidecar_samples import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["cat", "dog", "bird"]
# The image's number, the class and the box, on images of 200×100.
SCENE = [
    (0, 0, [20, 10, 60, 40]),
    (0, 1, [120, 50, 40, 30]),
    (1, 1, [10, 20, 50, 50]),
    (1, 2, [100, 10, 80, 20]),
]
CATS_AND_DOGS = SCENE[:3]


def line(kind, box, *more):
    x, y, w, h = box
    return " ".join(map(str, [kind, (x + w / 2) / 200, (y + h / 2) / 100, w / 200, h / 100, *more]))


def texts(folder, stems, scene=SCENE, write_line=line):
    return {
        f"{folder}/{stem}.txt": "".join(write_line(*own) + "\n" for at, *own in scene if at == k)
        for k, stem in enumerate(stems)
    }


def yolo(root, stems="ab", scene=SCENE, names=NAMES, split="val"):
    listed = {f"images/{split}/{stem}.jpg": None for stem in stems}
    config = f"train: images/train\nval: images/val\nnames: {names}\n"
    return write(root, listed | texts(f"labels/{split}", stems, scene) | {"data.yaml": config})


def coco(root, category_ids=(1, 2, 3), stems="ab", scene=SCENE):
    document = {
        "images": [
            {"id": k, "file_name": f"{stem}.jpg", "width": 200, "height": 100}
            for k, stem in enumerate(stems, 1)
        ],
        "annotations": [
            {"id": k, "image_id": image + 1, "category_id": category_ids[kind], "bbox": box}
            for k, (image, kind, box) in enumerate(scene, 1)
        ],
        "categories": [{"id": k, "name": n} for k, n in zip(category_ids, NAMES, strict=True)],
    }
    return write(root, {"annotations.json": json.dumps(document)})


def listed(image, kind, scene=SCENE):
    """`image` and `kind` give the fields for an image's number and for a class."""
    return [image(at) | kind(own) | {"bbox": box, "score": 0.9} for at, own, box in scene]


def by_id(number):
    return {"image_id": number + 1}


def by_stem(number):
    return {"image_id": "ab"[number]}


def ultralytics(stems="ab"):
    def image(number):
        stem = stems[number]
        return {"image_id": int(stem) if stem.isdecimal() else stem, "file_name": f"{stem}.jpg"}

    return image


def numbered(*numbers):
    return lambda kind: {"category_id": numbers[kind]}


def counts(root, predictions, **options):
    result = anchorscope.evaluate(anchorscope.open(root, predictions=predictions, **options))
    return result.true_positives, result.false_positives, result.missed


def reading(root, predictions):
    return anchorscope.open(root, predictions=predictions).predictions.reading


PERFECT = (4, 0, 0)


def test_ultralytics_json_and_the_line_that_says_so(tmp_path):
    root, results = yolo(tmp_path), listed(ultralytics(), numbered(1, 2, 3))
    assert counts(root, results) == PERFECT
    assert reading(root, results) == (
        "Images are joined by file name. Classes are read as class indices from 1 (2 is dog)."
    )


@pytest.mark.parametrize("image", [by_stem, ultralytics()])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("scene", [SCENE, CATS_AND_DOGS, SCENE[1:3], SCENE[1:]])
def test_on_yolo_the_boxes_decide_where_the_numbers_cannot(tmp_path, image, first, scene):
    results = listed(image, numbered(first, first + 1, first + 2), scene)
    assert counts(yolo(tmp_path), results) == (len(scene), 0, 4 - len(scene))


@given(
    st.lists(st.integers(0, 9), min_size=3, max_size=3, unique=True),
    st.sampled_from(["ids", "listed", "sorted"]),
    st.integers(0, 1),
    st.sampled_from([by_id, by_stem, ultralytics()]),
)
def test_each_convention_on_any_category_ids(tmp_path_factory, category_ids, order, first, image):
    numbers = {
        "ids": category_ids,
        "listed": [first + k for k in range(3)],
        "sorted": [first + sorted(category_ids).index(own) for own in category_ids],
    }[order]
    assume(order == "ids" or set(numbers) != set(category_ids))  # or else they are IDs too
    root = coco(tmp_path_factory.mktemp("set"), category_ids)
    assert counts(root, listed(image, numbered(*numbers))) == PERFECT


@pytest.mark.parametrize(
    ("dataset", "image", "numbers"),
    [
        (yolo, by_stem, (1, 2, 0)),
        (yolo, ultralytics(), (3, 1, 2)),
        (coco, by_id, (2, 3, 1)),
        (coco, by_id, (1, 2, 0)),
    ],
)
def test_a_model_that_confuses_its_classes_is_not_given_a_better_order(
    tmp_path, dataset, image, numbers
):
    data = anchorscope.open(dataset(tmp_path), predictions=listed(image, numbered(*numbers)))
    result = anchorscope.evaluate(data)
    assert (result.true_positives, result.kinds["wrong-class"]) == (0, 4)
    assert [each.code for each in result.findings] == ["categories-look-shifted"]


@pytest.mark.parametrize(
    "scene", [[(0, 0, [0, 80, 10, 10])], SCENE[:2]], ids=["on nothing", "on one of each"]
)
def test_a_tie_is_refused_and_can_be_settled(tmp_path, scene):
    root, results = yolo(tmp_path), listed(by_stem, numbered(1, 1), scene)
    with pytest.raises(anchorscope.DatasetError, match=r"ids \(1 is dog.*from-1 \(1 is cat"):
        counts(root, results)
    data = anchorscope.open(root, predictions=results, classes="from-1")
    assert set(anchorscope.outcomes(data)["category"].to_pylist()) == {"cat"}
    with pytest.raises(anchorscope.DatasetError, match=r"classes=one is not understood.*from-1"):
        counts(root, results, classes="one")


MOSTLY_DOGS = [(0, int(k > 0), [k * 20, 10, 15, 15]) for k in range(9)]


@pytest.mark.parametrize(("dataset", "image"), [(coco, by_id), (yolo, ultralytics())])
def test_a_model_that_always_says_cat_does_not_mean_the_commonest_class(tmp_path, dataset, image):
    results = listed(image, numbered(1, 1), MOSTLY_DOGS)
    assert counts(dataset(tmp_path, scene=MOSTLY_DOGS), results) == (1, 8, 8)


def test_a_model_that_swaps_two_classes_gains_nothing_from_an_unused_first_one(tmp_path):
    """Counted from 1, its numbers would be right for the dogs."""
    results = listed(by_id, numbered(None, 2, 1), SCENE[1:])
    assert counts(coco(tmp_path, (0, 1, 2), scene=SCENE[1:]), results) == (0, 3, 3)


def test_valid_ids_are_never_reordered_unasked(tmp_path):
    with pytest.raises(anchorscope.DatasetError, match=r"--classes ids .* --classes from-1"):
        counts(coco(tmp_path, (2, 1, 3)), listed(by_id, numbered(1, 2, 3)))


def test_indices_in_a_coco_file_whose_first_class_is_never_predicted(tmp_path):
    assert counts(coco(tmp_path), listed(by_id, numbered(0, 1, 2), SCENE[1:])) == (3, 0, 1)


def test_names_that_are_only_numbers_are_read_as_numbers(tmp_path):
    results = listed(by_stem, lambda kind: {"category_id": kind, "category_name": str(kind)})
    assert counts(yolo(tmp_path, names=["1", "2", "3"]), results) == PERFECT


def test_without_evidence_a_coco_file_has_the_datasets_ids(tmp_path):
    results = listed(by_id, numbered(1), [(0, 0, [0, 80, 10, 10])])
    assert reading(coco(tmp_path), results).endswith("category IDs (1 is cat).")


def test_cocos_ids_against_its_yolo_copy_and_its_indices_against_a_subset(tmp_path):
    """Stop sign, cat and toothbrush are classes 11, 15 and 79, with the IDs 13, 17 and 90."""
    scene = [(image, (11, 15, 79)[kind], box) for image, kind, box in SCENE]
    copy = yolo(tmp_path / "yolo", scene=scene, names=[f"c{k}" for k in range(80)])
    assert counts(copy, listed(ultralytics(), numbered(13, 17, 90))) == PERFECT
    others = [(0, kind, [0, 80, 10, 10]) for kind in (0, 1, 1, 2, 2, 2)]
    run = write(tmp_path / "run", texts("labels", "ab", scene + others, lambda *a: line(*a, 0.9)))
    assert counts(coco(tmp_path / "subset", (13, 17, 90)), run) == PERFECT


@pytest.mark.parametrize(
    ("more", "numbers"), [({"classes.txt": "cat\ndog\nbird"}, (0, 1, 2)), ({}, (7, 11, 2))]
)
def test_vocs_classes_in_the_order_of_its_list_or_of_pascals(tmp_path, more, numbers):
    def xml(image):
        objects = "".join(
            f"<object><name>{NAMES[kind]}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for at, kind, (x, y, w, h) in SCENE
            if at == image
        )
        return f"<annotation>{objects}</annotation>"

    for image, stem in enumerate("ab"):
        write(tmp_path, {f"JPEGImages/{stem}.jpg": None, f"Annotations/{stem}.xml": xml(image)})
    for first in (0, 1):
        results = listed(by_stem, numbered(*(first + own for own in numbers)))
        assert counts(write(tmp_path, more), results) == PERFECT


def test_names_win_over_numbers(tmp_path):
    def sahi(names):
        return lambda kind: {"category_id": 2 - kind, "category_name": names[kind]}

    root = coco(tmp_path, (0, 1, 2))
    assert counts(root, listed(by_id, sahi(["Cat", "DOG", "bird "]))) == PERFECT
    result = anchorscope.evaluate(
        anchorscope.open(root, predictions=listed(by_id, sahi(["cat", "dog", "kite"])))
    )
    assert (result.true_positives, result.false_positives) == (3, 0)
    assert "no such category (kite)" in result.findings[0].message


def test_a_coco_dataset_with_scores_has_its_own_ids(tmp_path):
    other = json.loads((coco(tmp_path / "model", (3, 1, 2)) / "annotations.json").read_text())
    other["annotations"] = [each | {"score": 0.5} for each in other["annotations"]]
    swapped = [(1 - image, kind, box) for image, kind, box in SCENE]
    file = write(tmp_path, {"found.json": json.dumps(other)}) / "found.json"
    assert counts(coco(tmp_path / "set", stems="ba", scene=swapped), file) == PERFECT


@pytest.mark.parametrize("dataset", [yolo, coco])
@pytest.mark.parametrize("stems", [("000012", "000340"), ("2", "1"), ("a.rf.1", "a.rf.2")])
@pytest.mark.parametrize("with_name", [True, False])
def test_stems_that_are_numbers_or_have_dots(tmp_path, dataset, stems, with_name):
    """In COCO the stems 2 and 1 are IDs too, of the other image."""
    results = listed(ultralytics(stems), numbered(1, 2, 3))
    if not with_name:
        results = [{key: own[key] for key in own if key != "file_name"} for own in results]
    assert counts(dataset(tmp_path, stems=stems), results) == PERFECT


def test_ids_that_are_also_stems_stay_ids(tmp_path):
    assert counts(coco(tmp_path, stems="21"), listed(by_id, numbered(1, 2, 3))) == PERFECT


@pytest.mark.parametrize("name", ["/data/set/{}.jpg", "C:\\set\\{}.JPG", "{}.png"])
def test_file_names_as_another_machine_has_them(tmp_path, name):
    results = listed(lambda k: {"file_name": name.format("ab"[k])}, numbered(1, 2, 3))
    assert counts(coco(tmp_path), results) == PERFECT


def test_an_unknown_file_name_never_falls_back_on_its_number(tmp_path):
    results = listed(ultralytics(("a", "2")), numbered(1, 2, 3))
    assert counts(coco(tmp_path), results) == (2, 0, 2)


def test_the_boxes_tell_splits_with_the_same_file_names_apart(tmp_path):
    yolo(tmp_path, "ba", split="train")
    data = anchorscope.open(yolo(tmp_path), predictions=listed(ultralytics(), numbered(1, 2, 3)))
    result = anchorscope.evaluate(data)
    assert (result.splits, result.true_positives, result.missed) == (["val"], 4, 0)


def polygon(kind, box, *more):
    x, y, w, h = box
    corners = [(x, y), (x + w, y), (x + w, y + h), (x + w / 2, y + h), (x, y + h)]
    return " ".join(
        map(str, [kind, *(v for px, py in corners for v in (px / 200, py / 100)), *more])
    )


@pytest.mark.parametrize(
    "write_line",
    [
        lambda kind, box: line(kind, box, 0.75),
        lambda kind, box: line(kind, box, 0.75, kind + 1),
        lambda kind, box: line(kind, box, 0.75, 1),
        lambda kind, box: line(kind, box, *[0.5, 0.5, 0.9] * 17, 0.75),
        lambda kind, box: polygon(kind, box, 0.75),
        lambda kind, box: polygon(kind, box, 0.75, 7),
        lambda kind, box: f"\n{line(kind, box, 0.75)} \r",
    ],
    ids=["boxes", "tracks", "one track", "poses", "polygons", "tracked polygons", "Windows"],
)
def test_each_kind_of_text_file(tmp_path, write_line):
    run = write(
        tmp_path / "predict", texts("labels", "ab", write_line=write_line) | {"a.jpg": None}
    )
    data = anchorscope.open(coco(tmp_path / "set"), predictions=run)
    result = anchorscope.evaluate(data)
    assert (result.map, result.findings) == (1, [])
    assert set(anchorscope.outcomes(data)["score"].to_pylist()) == {0.75}


def test_polygons_are_masks(tmp_path):
    root = write(yolo(tmp_path / "set"), texts("labels/val", "ab", write_line=polygon))
    run = write(tmp_path / "run", texts("labels", "ab", write_line=lambda *a: polygon(*a, 0.5)))
    assert anchorscope.evaluate(anchorscope.open(root, predictions=run), masks=True).map == 1


def test_lines_without_scores_give_outcomes_but_no_map(tmp_path):
    run = write(tmp_path / "run", texts("labels", "ab"))
    result = anchorscope.evaluate(anchorscope.open(yolo(tmp_path / "set"), predictions=run))
    assert (result.map, result.figures, result.true_positives) == (None, {}, 4)
    assert "save_conf=True" in result.findings[0].message


def test_a_bad_line_is_named_and_the_rest_is_used(tmp_path):
    run = texts("labels", "ab", write_line=lambda *own: line(*own, 0.9))
    run["labels/b.txt"] += "0 20 10 60 40 0.9\ncat\n"
    data = anchorscope.open(yolo(tmp_path / "set"), predictions=write(tmp_path / "run", run))
    result = anchorscope.evaluate(data)
    assert result.map == 1
    assert result.findings[0].message.startswith(
        "2 lines of 6 cannot be read. The first is line 3 of b.txt, which is not in fractions"
    )


def test_text_files_named_after_nested_images(tmp_path):
    run = texts("labels", ("x_1", "y_1"), write_line=lambda *own: line(*own, 0.9))
    assert counts(yolo(tmp_path / "set", ("x/1", "y/1")), write(tmp_path / "run", run)) == PERFECT


JSON = json.dumps(listed(ultralytics(), numbered(1, 2, 3))).encode()
LINES = "\n".join(map(json.dumps, json.loads(JSON))).encode()
TEXTS = texts("labels", "ab", write_line=lambda *own: line(*own, 0.9))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("content", [JSON, LINES], ids=["list", "lines"])
def test_a_compressed_file_whatever_its_name(tmp_path, pack, content):
    root = write(tmp_path, {"results": pack(content), "cut.gz": pack(content)[:-20]})
    assert counts(yolo(tmp_path / "set"), root / "results") == PERFECT
    with pytest.raises(anchorscope.DatasetError, match=r"cut\.gz: it cannot be unpacked"):
        counts(tmp_path / "set", root / "cut.gz")


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
@pytest.mark.parametrize(
    "results",
    [{"predictions.json": JSON} | texts("labels", "ab"), {"r.json.gz": gzip.compress(JSON)}, TEXTS],
    ids=["both", "compressed", "texts"],
)
def test_a_runs_folder_or_its_archive(tmp_path, archive, results):
    others = {"args.yaml": "task: detect", "metrics.json": '{"mAP": 1}', "notes.txt": "Good run."}
    write(tmp_path / "runs/val", results | others)
    path = tmp_path / "runs"
    if archive:
        path = shutil.make_archive(tmp_path / "packed", archive, path)
    data = anchorscope.open(yolo(tmp_path / "set"), predictions=path)
    assert anchorscope.evaluate(data).map == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            {"val/predictions.json": JSON} | {f"predict/{name}": TEXTS[name] for name in TEXTS},
            r"several results \(val/predictions.json, predict/labels\)",
        ),
        ({"weights/best.pt": b"PK", "results.csv": "epoch"}, "yolo val save_json=True"),
    ],
)
def test_a_folder_without_one_run_is_refused(tmp_path, content, words):
    with pytest.raises(anchorscope.DatasetError, match=f"runs: .*{words}"):
        counts(yolo(tmp_path / "set"), write(tmp_path / "runs", content))


def test_a_pickle_and_a_file_past_the_limit_are_refused(tmp_path, monkeypatch):
    root = write(yolo(tmp_path), {"r.pkl": pickle.dumps([]), "r.gz": gzip.compress(b" " * 9999)})
    with pytest.raises(anchorscope.DatasetError, match="pickle"):
        counts(root, root / "r.pkl")
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(anchorscope.DatasetError, match=r"more than the limit of 1\.0 kB"):
        counts(root, root / "r.gz")


def test_a_changed_text_file_is_noticed(tmp_path):
    run = write(tmp_path / "run", TEXTS)
    data = anchorscope.open(yolo(tmp_path / "set"), predictions=run)
    assert not is_stale(data.workspace)
    write(run, {"labels/a.txt": ""})
    assert is_stale(data.workspace)
