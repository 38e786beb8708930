"""Recipes: presets, saving, loading, and snippets for a framework."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from ...anchors.frameworks import Snippet, export_snippet
from ...anchors.links import RecipeLink, recipe_link
from ...anchors.recipes import MAX_RECIPE_BYTES, to_toml
from ...anchors.sources import read_recipe
from ...formats.text import decode_text
from ..bodies import read_body
from ..parameters import EditedRecipe

router = APIRouter(prefix="/api/recipe", tags=["recipes"])


@router.get("/toml", response_class=Response)
def get_toml(recipe: EditedRecipe) -> Response:
    """The whole recipe as TOML."""
    return Response(to_toml(recipe), media_type="application/toml")


@router.get("/snippet")
def get_snippet(recipe: EditedRecipe) -> Snippet:
    """The recipe as settings to paste into its framework."""
    return export_snippet(recipe)


@router.post("/import")
async def import_recipe(request: Request, file_name: str) -> RecipeLink:
    """Read the body as a recipe or a framework's config. Nothing is stored or executed."""
    text = decode_text(await read_body(request, MAX_RECIPE_BYTES, file_name), file_name)
    imported = await run_in_threadpool(read_recipe, text, file_name)
    return recipe_link(imported.recipe, imported.unhonoured)
