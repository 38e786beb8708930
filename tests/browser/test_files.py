"""A file is told by its content, wherever it is dropped or chosen."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import zipfile

from playwright.sync_api import expect

from tests.samples import GUESSES, write_results

_DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
_TYPES = """async (contents) => {
  const { typeOf } = await loadModule("anchorscope/core/file-types.js");
  return Promise.all(contents.map((bytes) => typeOf(new File([new Uint8Array(bytes)], "x.json"))));
}"""
_ZIP = """async (files) => {
  const { zipOf } = await loadModule("anchorscope/core/zip.js");
  const zip = await zipOf(files.map(([name, text]) => new File([text], name)), "a.zip");
  return [...new Uint8Array(await zip.arrayBuffer())];
}"""


def drop_folder(page, folder):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 400, "data": data})


def zipped(*names):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "0")
    return stream.getvalue()


def test_types_by_content_and_label_files_as_a_zip(show, coco):
    result = {"image_id": 1, "category_id": 7, "bbox": [1, 2, 3, 4], "score": 0.5}
    listed = json.dumps([result]).encode()
    samples = {
        "results": [
            listed,
            b"\xef\xbb\xbf\r\n" + listed,
            b"[]",
            f"{json.dumps(result)}\n{json.dumps(result)}\n".encode(),
            json.dumps(coco.document | {"annotations": [result]}).encode(),
            *(module.compress(listed) for module in (gzip, bz2, lzma)),
            zipped("labels/a.txt", "val_batch0.jpg"),
        ],
        "labels": [b"0 0.5 0.5 0.2 1e-05 0.9\r\n"],
        "recipe": [
            b'preset = "yolov5"\n',
            b"# mine\r\n[matching]\r\nhigh = 0.6\r\n",
            b"[about]\n",
            b"MODEL:\n  RPN: {}\n",
            b"model = dict(type='RetinaNet')\n",
            b"names: [a]\nanchors:\n  - [10, 13]\n",
        ],
        "saved": [b'{\n  "anchorscope": 1, "views": [{"name": "score"}]}'],
        "annotations": [coco.file.read_bytes(), b'<?xml version="1.0"?>\n<annotation>'],
        "dataset": [b"train: images\nnames:\n  0: cat\n", zipped("images/a.jpg", "labels/a.txt")],
        "image": [(coco.images / "a.png").read_bytes(), b"\xff\xd8\xff\xe0\0\x10JFIF"],
        "model": [b"\x08\x09\x12\x07pytorch", b"\x08\x09\x3a\x10"],
        "weights": [zipped("best/data.pkl", "best/version"), pickle.dumps([1])],
        "utf16": [listed.decode().encode("utf-16")],
        "table": [b"epoch,loss\n1,0.5\n"],
        "json": [b'{"epoch": 1}'],
        "text": [b"Dear reader"],
        "empty": [b"", b"\n"],
    }
    page = show(coco.open()).page
    for kind, contents in samples.items():
        assert page.evaluate(_TYPES, list(map(list, contents))) == [kind] * len(contents)

    files = {"a.txt": "0 .5 .5 .1 .1 .9\n" * 5000, "très 🐕.txt": "é", "none.txt": ""}
    archive = zipfile.ZipFile(
        io.BytesIO(bytes(page.evaluate(_ZIP, list(map(list, files.items())))))
    )
    assert {name: archive.read(name).decode() for name in archive.namelist()} == files


def test_each_file_goes_where_it_belongs(show, coco, tmp_path, own_home):
    tab = show(coco.open(), "page=stats")
    page = tab.page
    page.evaluate(_DROP, [["results.json", 'preset = "yolov5"\n']])
    expect(page.locator(".toast")).to_have_text("Loaded results.json.")
    assert (tab.view["page"], tab.view["recipe"]) == ("anchors", "yolov5")

    page.evaluate(_DROP, [["recipe.toml", coco.file.read_text()]])
    expect(page.get_by_role("dialog")).to_contain_text("holds a dataset’s annotations")

    page.evaluate(_DROP, [["work.txt", '{"anchorscope": 1, "views": [], "flags": []}']])
    expect(page.get_by_role("heading", name="Saved for pets")).to_be_visible()

    with page.expect_file_chooser() as chooser:
        tab.button("Import…").click()
    with tab.loading():
        chooser.value.set_files(write_results(tmp_path / "model.yaml", GUESSES))
    expect(page.locator(".predictions .headline")).to_contain_text("2 true positives")


def test_a_dropped_folder_of_label_files(show, coco, tmp_path):
    """The lines are dog 11 and car 31, by their places among the categories."""
    labels = tmp_path / "predict" / "labels"
    labels.mkdir(parents=True)
    coco.document["categories"].sort(key=lambda category: category["id"])
    (labels / "a.txt").write_text("1 0.1 0.1875 0.1 0.125 0.9\n")
    (labels / "c.txt").write_text("2 0.325 0.5 0.15 0.875 0.8\n")
    tab = show(coco.open())
    with tab.loading():
        drop_folder(tab.page, labels.parent)
    expect(tab.page.locator(".predictions .headline")).to_contain_text("2 true positives, 0 false")


def test_a_dropped_run_gives_its_settings_with_or_without_predictions(show, coco, tmp_path):
    (run := tmp_path / "train").mkdir()
    (run / "args.yaml").write_text("model: yolo11n.pt\nimgsz: 320\n")
    (run / "notes.txt").write_text("The first try")
    tab = show(coco.open())
    drop_folder(tab.page, run)
    expect(tab.page.locator(".anchors h1")).to_be_visible()
    assert (tab.view["recipe"], "short=320" in tab.view["set"]) == ("ultralytics-yolo11", True)

    (run / "args.yaml").write_text("model: yolo11n.pt\nimgsz: 960\n")
    write_results(run / "predictions.json", GUESSES)
    drop_folder(tab.page, run)
    expect(tab.page.locator(".predictions .headline")).to_contain_text("2 true positives")
    assert "short=960" in tab.view["set"]
    recall = tab.page.locator(".recall").first
    expect(recall).to_contain_text("All have candidates")
    expect(recall.get_by_role("link", name="with candidates").first).to_be_visible()


def test_a_tie_of_class_numbers_is_settled_in_the_dialog(show, coco, tmp_path):
    """Class 1 is the first category or the second, and the box lies on neither."""
    tab = show(coco.open())
    page = tab.page
    results = write_results(tmp_path / "r.json", [(4, 1, [5, 5, 20, 20], 0.9)])
    page.evaluate(_DROP, [["r.json", results.read_text()]])
    choices = page.get_by_role("dialog").locator(".choice")
    expect(choices.first).to_contain_text("1 is ")
    with tab.loading():
        choices.first.click()
    expect(page.locator(".predictions .headline")).to_contain_text("1 false positive")
    tab.allow_refusal()
