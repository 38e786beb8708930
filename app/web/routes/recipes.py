"""Recipes: presets, saving, loading, and snippets for a framework."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from ...anchors.frameworks import Snippet, export_snippet
from ...anchors.links import RecipeLink, read_recipe_keys, recipe_link
from ...anchors.recipes import DEFAULT_PRESET, MAX_RECIPE_BYTES, to_toml
from ...anchors.sources import read_recipe
from ...formats.text import decode_text
from ..bodies import read_body
from ..parameters import PresetName, RecipeChanges
from ..tokens import Role
from ..visitors import open_to

router = APIRouter(prefix="/api/recipe", tags=["recipes"])


@router.get("/toml", response_class=Response)
def get_toml(recipe: PresetName = None, changes: RecipeChanges = None) -> Response:
    """The whole recipe as TOML."""
    edited = read_recipe_keys(recipe or DEFAULT_PRESET, changes or [])
    return Response(to_toml(edited), media_type="application/toml")


@router.get("/snippet")
def get_snippet(recipe: PresetName = None, changes: RecipeChanges = None) -> Snippet:
    """The recipe as settings to paste into its framework."""
    return export_snippet(read_recipe_keys(recipe or DEFAULT_PRESET, changes or []))


@router.post("/import")
@open_to(Role.READER)
async def import_recipe(request: Request, file_name: str) -> RecipeLink:
    """Read the body as a recipe or a framework's config. Nothing is stored or executed."""
    text = decode_text(await read_body(request, MAX_RECIPE_BYTES, file_name), file_name)
    imported = await run_in_threadpool(read_recipe, text, file_name)
    return recipe_link(imported.recipe, imported.unhonoured)
