"""Recipes from a framework's own settings, and back. `docs/frameworks.md` lists the settings."""

from .configs import import_config
from .draft import Snippet
from .read_torchvision import import_model
from .settings import Imported
from .snippets import export_snippet

__all__ = ["Imported", "Snippet", "export_snippet", "import_config", "import_model"]
