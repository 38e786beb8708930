"""The options that name a recipe. The server starts without importing the assigners."""

from typing import Annotated

import typer

from ..anchors.recipes import DEFAULT_PRESET, YOLO_PRESET

RECIPE_SOURCES = "A preset's name, a TOML recipe, or a config of detectron2, MMDetection or YOLO."

RecipeSource = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help=f"{RECIPE_SOURCES} Default: {DEFAULT_PRESET}, or {YOLO_PRESET} for YOLO labels.",
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="FIELD=VALUE",
        help="Change the recipe, as in matching.high=0.6. Repeat it for more changes.",
    ),
]
Versus = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Another recipe to compare with.")
]
VersusChanges = Annotated[
    list[str] | None,
    typer.Option(
        "--versus-set",
        metavar="FIELD=VALUE",
        help="Change the other recipe. Without --versus, that starts as --recipe names it.",
    ),
]
Sweep = Annotated[
    str | None,
    typer.Option(metavar="SIZES", help="Short sides of the input to try, such as 640..800."),
]
