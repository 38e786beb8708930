"""A narrowed dataset as the query of a URL."""

from ..anchors.audit.analysis import Recipes
from ..anchors.links import recipe_pairs
from ..core.selection import Selection

_MOST_ID_CHARACTERS = 8_000  # a longer URL may not be served


def view_of(selection: Selection) -> tuple[list[tuple[str, str]], bool]:
    """Return the URL's pairs for a selection, and whether they select just what it holds.

    A URL has one recipe. What was selected under an earlier one is listed by ID, if that is short.
    """
    query, recipes = selection.query, Recipes.of(selection.workspace)
    exact = True
    if selection.within:
        objects = ",".join(selection.object_table["id"].to_pylist())
        query, exact = query.replace({"object_id": [objects or "-"]}), not query.has_false_positives
    for key in ("id", "object_id"):
        if sum(map(len, query[key])) > _MOST_ID_CHARACTERS:
            query, exact = query.without(key), False
    pairs = query.pairs()
    if recipes.sizes:
        pairs.append(("sweep", ",".join(map(str, recipes.sizes))))
    pairs += recipe_pairs(recipes.recipe, recipes.versus)
    if selection.workspace.attached(Recipes) and selection.workspace.predictions:
        pairs += [] if "recipe" in dict(pairs) else [("recipe", recipes.recipe.preset)]
    return pairs, exact
