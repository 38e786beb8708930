"""Recipes from a framework's own settings, and back. `docs/frameworks.md` lists the settings."""

from .configs import import_config
from .draft import Snippet
from .settings import Imported
from .snippets import export_snippet
from .torchvision import import_model

__all__ = ["Imported", "Snippet", "export_snippet", "import_config", "import_model"]
