"""Recipes from a framework's own settings, and back.

A reader accepts only the classes and layers that it knows, and refuses any other by name. It
records in the recipe's `about` how the config is unlike the preset's own, since only the recipe
travels in the URL, and a snippet must fit that config.
"""

from .configs import import_config
from .draft import Snippet
from .settings import Imported
from .snippets import export_snippet
from .torchvision import import_model

__all__ = ["Imported", "Snippet", "export_snippet", "import_config", "import_model"]
