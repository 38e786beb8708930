"""The manual's examples, run on the demo's datasets."""

import re
from pathlib import Path

import anchorscope
from anchorscope.formats.opening import open_demo
from tests.samples import write_results

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def run_examples(page, without=None):
    """Run a page's blocks in turn, but for those that name `without`; return their variables."""
    roots = {data.format: data.source.root.as_posix() for data in open_demo()}
    variables = {}
    for code in blocks(page, "python"):
        if not (without and without in code):
            code = code.replace("path/to/coco", roots["coco"])
            exec(code.replace("path/to/cifar", roots["cifar10"]), variables)
    return variables


def write_demo_results():
    """Write `results.json`, which finds every other object of the demo's last split."""
    scenes = anchorscope.open(open_demo()[1].source.root)
    last = scenes.where(f"split={scenes.index.split_names[-1]}")
    rows = last.objects.to_pylist()[::2]
    guesses = [(row["item_id"], row["category"], row["bbox"], 0.9) for row in rows]
    write_results(Path("results.json"), guesses)
