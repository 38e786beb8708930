"""The files that a command's options name, which its `--out` may not replace."""

from ..anchors.sources import load_recipe
from ..dataset.dataset import Dataset
from ..sharing.inputs import Inputs
from .opening import DatasetOptions


def inputs_of(dataset: DatasetOptions, data: Dataset) -> Inputs:
    sources = filter(None, (dataset.recipe, dataset.versus))
    return Inputs(data, [file for source in sources for file in load_recipe(source).files])
