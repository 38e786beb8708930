"""The same three images in each format. Each has a cat from (10, 20) to (40, 50)."""

import json

from PIL import Image

STEMS = ("a", "b", "c")
_CORNERS = "<xmin>11</xmin><ymin>21</ymin><xmax>40</xmax><ymax>50</ymax>"


def _coco(stems):
    images = [
        {"id": k, "file_name": f"{stem}.jpg", "width": 100, "height": 100}
        for k, stem in enumerate(stems)
    ]
    boxes = [
        {"id": k, "image_id": k, "category_id": 1, "bbox": [10, 20, 30, 30]}
        for k in range(len(stems))
    ]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}
    return {"annotations/instances.json": json.dumps(document)}


def _voc(stem):
    return (
        f"<annotation><filename>{stem}.jpg</filename><size><width>100</width><height>100</height>"
        f"</size><object><name>cat</name><bndbox>{_CORNERS}</bndbox></object></annotation>"
    )


def _cvat(stems):
    box = '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="50"/>'
    images = (f'<image id="0" name="{s}.jpg" width="100" height="100">{box}</image>' for s in stems)
    return {"cvat.xml": f"<annotations><version>1.1</version>{''.join(images)}</annotations>"}


def _labelme(stem):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[10, 20], [40, 50]]}
    return json.dumps({"shapes": [shape], "imagePath": f"{stem}.jpg"})


def _via(stems):
    shape = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 30}
    region = {"shape_attributes": shape, "region_attributes": {"class": "cat"}}
    files = {stem: {"filename": f"{stem}.jpg", "regions": [region]} for stem in stems}
    return {"via_export.json": json.dumps(files)}


def _label_studio(stems):
    value = {"x": 10, "y": 20, "width": 30, "height": 30, "rectanglelabels": ["cat"]}
    result = {"from_name": "label", "type": "rectanglelabels", "value": value}
    tasks = [
        {"id": k, "data": {"image": f"{stem}.jpg"}, "annotations": [{"result": [result]}]}
        for k, stem in enumerate(stems)
    ]
    return {"project-1.json": json.dumps(tasks)}


def _table(stems):
    rows = "".join(f"{stem}.jpg,cat,10,20,40,50\n" for stem in stems)
    return {"boxes.csv": f"filename,class,xmin,ymin,xmax,ymax\n{rows}"}


def _mask(stem):
    (mask := Image.new("L", (100, 100))).paste(1, (10, 20, 40, 50))
    return mask


def _each(pattern, text):
    return lambda stems: {pattern.format(s): text(s) if callable(text) else text for s in stems}


LABELS = {  # by format: gives the text of each file for some images
    "coco": _coco,
    "yolo": _each("labels/{}.txt", "0 0.25 0.35 0.3 0.3\n"),
    "voc": _each("Annotations/{}.xml", _voc),
    "cvat": _cvat,
    "labelme": _each("images/{}.json", _labelme),
    "via": _via,
    "label-studio": _label_studio,
    "kitti": _each("label_2/{}.txt", "cat 0 0 0 10 20 40 50 1 1 1 0 0 0 0\n"),
    "visdrone": _each("annotations/{}.txt", "10,20,30,30,1,4,0,0\n"),
    "dota": _each("labelTxt/{}.txt", "10 20 40 20 40 50 10 50 cat 0\n"),
    "open-images": _each("Label/{}.txt", "cat 10 20 40 50\n"),
    "table": _table,
    "masks": _each("masks/{}.png", _mask),
}


def write_files(root, files):
    """Write texts and images by their paths. None stands for a grey image."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (root / name).write_text(content)
        else:
            (content or Image.new("RGB", (100, 100), "grey")).save(root / name)
    return root


def write_dataset(root, format):
    if format in ("folders", "images"):
        folders = ("cat/", "cat/", "dog/") if format == "folders" else ("", "", "")
        return write_files(root, {f"{f}{s}.jpg": None for f, s in zip(folders, STEMS, strict=True)})
    return write_files(root, {f"images/{s}.jpg": None for s in STEMS} | LABELS[format](STEMS))
