"""The files that a command's options name, which its `--out` may not replace."""

from ..anchors.sources import load_recipe
from ..exports.inputs import Inputs
from ..workspace import Workspace
from .opening import DatasetOptions


def inputs_of(dataset: DatasetOptions, workspace: Workspace) -> Inputs:
    sources = filter(None, (dataset.recipe, dataset.versus))
    return Inputs(workspace, [file for source in sources for file in load_recipe(source).files])
