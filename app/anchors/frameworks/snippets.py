"""Which framework, and which of its models, a recipe is written for."""

from collections.abc import Callable

from ..recipe import Recipe
from ..recipes import preset, preset_names
from .detectron2 import write_detectron2
from .draft import TAGS, Draft, Snippet, fields_of
from .ranking import write_transformers, write_yolox
from .single_level import write_fei_cocoapi, write_py_faster_rcnn
from .torchvision import write_torchvision
from .ultralytics import write_ultralytics
from .write_mmdet import write_mmdet
from .yolov5 import write_yolov5

_WRITERS: dict[str, Callable[[Draft], Snippet]] = {
    "torchvision": write_torchvision,
    "detectron2": write_detectron2,
    "mmdet": write_mmdet,
    "py-faster-rcnn": write_py_faster_rcnn,
    "yolov5": write_yolov5,
    "ultralytics": write_ultralytics,
    "yolox": write_yolox,
    "transformers": write_transformers,
    "fei-cocoapi": write_fei_cocoapi,
}


def export_snippet(recipe: Recipe) -> Snippet:
    """Write the recipe in its framework's terms; without a known one, in the nearest preset's."""
    draft = Draft(recipe, _nearest_model(recipe))
    about = preset(draft.model).about
    if recipe.about.framework not in _WRITERS:
        draft.notes.append(
            f"about.framework names none of {', '.join(_WRITERS)}, so this is for {about.title}."
        )
    elif recipe.preset in preset_names() and recipe.preset != draft.model:
        draft.notes.append(
            f"These settings need another model: they are for {about.title}, "
            f"not {preset(recipe.preset).about.title}."
        )
    return _WRITERS[about.framework](draft)


def _nearest_model(recipe: Recipe) -> str:
    """Choose a preset of the recipe's framework, then of its kinds, then with its values."""
    wanted = fields_of(recipe)

    def distance(name: str) -> tuple[int, ...]:
        framework, stock = preset(name).about.framework, fields_of(preset(name))
        return (
            framework not in _WRITERS,
            framework != recipe.about.framework,
            *(stock[TAGS[table]] != wanted[TAGS[table]] for table in ("shapes", "matching")),
            name != recipe.preset,
            sum(stock.get(field) != value for field, value in wanted.items()),
        )

    return min(preset_names(), key=distance)
