"""Explore vision datasets, and see what training would learn from them.

Start with `open`, or with `get` to download a well-known dataset:

    data = anchorscope.open("path/to/coco")
    small_dogs = data.where("category=dog&size=small")
    anchorscope.audit(small_dogs, "torchvision-faster-rcnn")  # a verdict for each object
    anchorscope.launch(small_dogs)  # the explorer, in a browser or a notebook
"""

from importlib import import_module
from typing import TYPE_CHECKING

# A module is imported when one of its names is first used, so a process that only reads batches
# never loads the exports, the fit or the server.
_NAMES = {
    ".anchors.assignment": "Verdict",
    ".anchors.fit.report": "Fit",
    ".anchors.frameworks": "Snippet",
    ".anchors.recipe": "Recipe",
    ".anchors.result": "AssignmentResult Explanation",
    ".anchors.why.causes": "Cause",
    ".anchors.why.fixes": "Fix",
    ".api.anchors": "assign audit compare explain fit simulate sweep",
    ".api.reports": "check compare_runs evaluate label_issues outcomes recall",
    ".evaluation.report": "Evaluation",
    ".api.changes": "diff",
    ".api.datasets": "Dataset open",
    ".api.downloads": "get",
    ".api.edits": "edit list_edits redo undo",
    ".api.exports": "export",
    ".api.flags": "add_flag flags",
    ".api.models": "model",
    ".api.recipes": "presets recipe save_recipe snippet",
    ".api.similarity": "neighbours project",
    ".api.training_samples": "TrainingSample training_samples",
    ".core.query": "Query",
    ".geometry.arguments": "GeometryError",
    ".loaders.arguments": "LoaderError",
    ".loaders.batches": "Batches",
    ".loaders.collation": "Detection Target collate",
    ".loaders.coco_records": "Records",
    ".loaders.samples": "Samples",
    ".loaders.scaling": "Scaling",
    ".web.launching": "Explorer launch",
    ".errors": (
        "AnchorscopeError DatasetError EditError ModelError NotFoundError OutputError "
        "QueryError RecipeError RemoteError SavedError UnhonouredWarning"
    ),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from . import masks as masks
    from .anchors.fit.report import Fit as Fit
    from .anchors.frameworks import Snippet as Snippet
    from .anchors.recipe import Recipe as Recipe
    from .anchors.result import AssignmentResult as AssignmentResult
    from .anchors.result import Explanation as Explanation
    from .anchors.verdicts import Cause as Cause
    from .anchors.verdicts import Verdict as Verdict
    from .anchors.why.fixes import Fix as Fix
    from .api.anchors import assign as assign
    from .api.anchors import audit as audit
    from .api.anchors import compare as compare
    from .api.anchors import explain as explain
    from .api.anchors import fit as fit
    from .api.anchors import simulate as simulate
    from .api.anchors import sweep as sweep
    from .api.changes import diff as diff
    from .api.datasets import Dataset as Dataset
    from .api.datasets import open as open
    from .api.downloads import get as get
    from .api.edits import edit as edit
    from .api.edits import list_edits as list_edits
    from .api.edits import redo as redo
    from .api.edits import undo as undo
    from .api.exports import export as export
    from .api.flags import add_flag as add_flag
    from .api.flags import flags as flags
    from .api.models import model as model
    from .api.recipes import presets as presets
    from .api.recipes import recipe as recipe
    from .api.recipes import save_recipe as save_recipe
    from .api.recipes import snippet as snippet
    from .api.reports import check as check
    from .api.reports import compare_runs as compare_runs
    from .api.reports import evaluate as evaluate
    from .api.reports import label_issues as label_issues
    from .api.reports import outcomes as outcomes
    from .api.reports import recall as recall
    from .api.similarity import neighbours as neighbours
    from .api.similarity import project as project
    from .api.training_samples import TrainingSample as TrainingSample
    from .api.training_samples import training_samples as training_samples
    from .core.query import Query as Query
    from .errors import AnchorscopeError as AnchorscopeError
    from .errors import DatasetError as DatasetError
    from .errors import EditError as EditError
    from .errors import ModelError as ModelError
    from .errors import NotFoundError as NotFoundError
    from .errors import OutputError as OutputError
    from .errors import QueryError as QueryError
    from .errors import RecipeError as RecipeError
    from .errors import RemoteError as RemoteError
    from .errors import SavedError as SavedError
    from .errors import UnhonouredWarning as UnhonouredWarning
    from .evaluation.report import Evaluation as Evaluation
    from .geometry.arguments import GeometryError as GeometryError
    from .loaders.arguments import LoaderError as LoaderError
    from .loaders.batches import Batches as Batches
    from .loaders.coco_records import Records as Records
    from .loaders.collation import Detection as Detection
    from .loaders.collation import Target as Target
    from .loaders.collation import collate as collate
    from .loaders.samples import Samples as Samples
    from .loaders.scaling import Scaling as Scaling
    from .web.launching import Explorer as Explorer
    from .web.launching import launch as launch
else:
    __all__ = sorted([*_HOMES, "masks"])

    def __getattr__(name: str) -> object:
        if name == "masks":
            return import_module(".masks", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
