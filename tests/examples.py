"""The manual's examples, which run on the demo's datasets."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def run_examples(page, without=None):
    """Run a page's blocks in turn, but for those that name `without`; return their variables."""
    variables = {}
    for code in blocks(page, "python"):
        if not (without and without in code):
            exec(code, variables)
    return variables
