"""Whatever happens to COCO's files, the result is a dataset or a clear refusal."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.item import item_view
from anchorscope.browse.overview import describe
from tests.coco_samples import add_captions, add_keypoints, add_panoptic

TOKEN = re.compile(rb'"[^"]*"|[-\d.]+')
NUMBERS = b"-1 0 0.5 1e999 1e300 NaN 99999999999999999999"
ODD = (NUMBERS + b' null true "" "x" "\\u0000" [] [[]] {} [0,0]').split()
damages = st.tuples(
    st.sampled_from(["token", "token", "token", "swap", "flip", "insert", "cut", "delete"]),
    st.integers(0, 1000),
    st.integers(0, 1000),
)


def damaged(content, how, where, what):
    at, tokens = where * len(content) // 1001, list(TOKEN.finditer(content))
    if how in ("token", "swap") and tokens:
        old = tokens[-1 - where % len(tokens)]
        new = ODD[what % len(ODD)] if how == "token" else tokens[what % len(tokens)][0]
        return content[: old.start()] + new + content[old.end() :]
    if how == "cut":
        return content[:at]
    return content[:at] + bytes([what % 256]) + content[at + (how == "flip") :]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("examples", [15, pytest.param(400, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("victim", ["instances", "keypoints", "captions", "panoptic", "png"])
def test_damage_ends_in_a_dataset_or_a_refusal(coco, tmp_path, victim, examples):
    panoptic = add_panoptic(coco)
    file, opened = {
        "instances": (coco.file, coco.root),
        "keypoints": (add_keypoints(coco), coco.root),
        "captions": (add_captions(coco), coco.root),
        "panoptic": (panoptic, panoptic),
        "png": (panoptic.with_suffix("") / "a.png", panoptic),
    }[victim]
    sound = file.read_bytes()

    @settings(max_examples=examples)
    @given(st.lists(damages, min_size=1, max_size=3))
    def survives(steps):
        content = sound
        for step in steps:
            content = damaged(content, *step)
        file.write_bytes(content)
        if steps[0][0] == "delete":
            file.unlink()
        try:
            data = anchorscope.open(opened)
        except DatasetError:
            assert victim in ("instances", "panoptic")
            return
        describe(data.workspace)
        assert len(anchorscope.check(data)) >= len(data.findings)
        views = [item_view(data.workspace, data.selection, item) for item in range(len(data))]
        assert sum(len(view.shapes) for view in views) == len(data.objects)
        if victim in ("keypoints", "captions"):
            assert len(data.objects) == 6
        with suppress(DatasetError):
            anchorscope.export(data, tmp_path / "subset.json")

    survives()
