"""A new assigner takes one module and one entry in a list. This adds one to a copy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import anchorscope
from anchorscope.anchors.assigners import ASSIGNERS
from anchorscope.anchors.assigners.base import Slider

TOY = '''
from ..kernel import Kernel
from ..kernel.basics import clamped, compiled, f32, is_inside
from .base import Assigner, Match, Proposal, Slider


class ToyAssigner(Assigner, frozen=True, tag="own-cell"):
    """Every anchor in the cell of a box's centre is positive, if the box is wide enough."""

    min_width: float = 20

    title = "Own cell"
    uses_shapes = False
    controls = (Slider("Min width", "min_width", 0, 100, 1),)

    def assign(self, inputs):
        claims = []
        for number, (x1, _, x2, _) in enumerate(inputs.boxes_xyxy.astype(f32)):
            for level in inputs.grid.levels if x2 - x1 >= self.min_width else []:
                x, y, _, _ = level.in_cells(inputs.centred[number])
                claims += [([level.index(k, int(y), int(x))], number) for k in range(level.dims[0])]
        return Match.of(claims)

    def describe(self, own, verdict):
        return f"It must be {self.min_width:g} px wide, and has {own.positives} positives."

    def proposals(self, own):
        yield Proposal("Take any width", {"matching.min_width": 0})

    @classmethod
    def kernel(cls):
        return Kernel({"min_width": "f4"}, count=_count)


@compiled
def _count(work, box, plane, bordered):
    (x1, _, x2, _), (cx, cy, _, _) = box
    x, y = work.xs[plane], work.ys[plane]
    row, column = clamped(cy * f32(y.cells), y.cells - 1), clamped(cx * f32(x.cells), x.cells - 1)
    allowed = not bordered or is_inside(work.planes[plane], row, column)
    return int(allowed and f32(x2) - f32(x1) >= work.settings.min_width)
'''
START = """
import json, sys
import anchorscope, msgspec
from anchorscope.anchors.assigners import assigner_views

data = anchorscope.open(sys.argv[1])
recipe = anchorscope.recipe("ultralytics-yolo11", {"matching.rule": "own-cell"})
"""


@pytest.fixture
def run_with_toy(tmp_path):
    """Print an expression as JSON, on a 640 px image with a 40 px box and a 10 px box."""
    package = tmp_path / "anchorscope"
    shutil.copytree(Path(anchorscope.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    folder = package / "anchors" / "assigners"
    (folder / "toy.py").write_text(TOY)
    listed = "from .toy import ToyAssigner\nAnyAssigner = ToyAssigner | "
    (folder / "__init__.py").write_text(
        (folder / "__init__.py").read_text().replace("AnyAssigner = ", listed)
    )
    boxes = {1: [80, 180, 40, 40], 2: [300, 300, 10, 10]}
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 640, "height": 640}],
        "categories": [{"id": 1, "name": "tile"}],
        "annotations": [
            {"id": key, "image_id": 1, "category_id": 1, "bbox": box, "area": box[2] * box[3]}
            for key, box in boxes.items()
        ],
    }
    (tmp_path / "instances.json").write_text(json.dumps(coco))

    def run(expression):
        script = f"{START}\nprint(json.dumps({expression}))"
        command = [sys.executable, "-c", script, str(tmp_path / "instances.json")]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    return run


def test_it_assigns_explains_and_is_described_without_numba(run_with_toy):
    positives, explanation, editor, toml, has_numba = run_with_toy("""[
        anchorscope.assign(data, 1, recipe).positives,
        str(anchorscope.assign(data, 1, recipe).explain(2)),
        msgspec.to_builtins(assigner_views()[0]),
        anchorscope.anchors.recipes.to_toml(recipe),
        "numba" in sys.modules,
    ]""")
    # The centre (100, 200) on grids of 80, 40 and 20 cells a side.
    cells = [25 * 80 + 12, 6400 + 12 * 40 + 6, 6400 + 1600 + 6 * 20 + 3]
    assert positives == [[cell, "1"] for cell in cells]
    assert "It must be 20 px wide, and has 0 positives." in explanation
    assert "Fix: Take any width. 3 positives." in explanation
    assert editor["title"] == "Own cell"
    assert editor["defaults"] == {"rule": "own-cell", "min_width": 20}
    assert [control["setting"] for control in editor["controls"]] == ["min_width"]
    assert '[matching]\nrule = "own-cell"\nmin_width = 20\n' in toml
    assert not has_numba


@pytest.mark.exhaustive  # it compiles the kernel
def test_it_is_audited(run_with_toy):
    table = run_with_toy("anchorscope.audit(data, recipe).to_pydict()")
    assert table["verdict"] == ["matched", "unreachable"]
    assert table["positives"] == [3, 0]


@pytest.mark.parametrize("assigner", ASSIGNERS)
def test_each_is_in_the_manual_and_its_controls_give_valid_recipes(assigner):
    rule = assigner.__struct_config__.tag
    manual = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
    assert [name for name in (rule, *assigner.__struct_fields__) if f"`{name}`" not in manual] == []
    for control in assigner.controls:
        if isinstance(control, Slider):
            names = list(filter(None, [control.setting, control.at_least, control.at_most]))
            choices = [dict.fromkeys(names, end) for end in (control.min, control.max)]
        else:
            choices = control.choices.values()
        for settings in choices:
            changes = {f"matching.{name}": value for name, value in settings.items()}
            recipe = anchorscope.recipe("yolov5", {"matching.rule": rule} | changes)
            assert recipe.matching == assigner(**settings)
