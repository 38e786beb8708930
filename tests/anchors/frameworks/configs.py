"""What the tests of several frameworks share."""

from anchorscope.anchors.recipes import differences, preset


def changes_of(recipe, base=None):
    """How a recipe differs from another, or from its preset, but for where it came from."""
    changes = differences(recipe, base or preset(recipe.preset))
    return {field: value for field, value in changes.items() if not field.startswith("about.")}
