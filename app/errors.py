"""The errors that a user is meant to read: each names the place, the cause and the remedy."""

import difflib
from collections.abc import Sequence

# The packages of each extra in pyproject.toml.
EXTRAS = {
    "cluster": "distributed",
    "codecs": "imagecodecs",
    "embeddings": "onnx onnxruntime huggingface-hub safetensors",
    "models": "onnx onnxruntime",
    "remote": "aiohttp fsspec s3fs",
}
_MOST_LISTED = 16  # names that a suggestion spells out in full


class AnchorscopeError(Exception):
    """Input that is refused. Commands print the message alone and exit with status 2."""


class DatasetError(AnchorscopeError):
    """A dataset, or a part of one, cannot be read."""


class RemoteError(AnchorscopeError):
    """A server or a cluster failed. It says nothing about the dataset, and is never remembered."""


class DeniedError(RemoteError):
    """A server refused the credentials, or their lack."""


class QueryError(AnchorscopeError, ValueError):
    """A filter or sort is misspelt, or does not fit the dataset."""


class RecipeError(AnchorscopeError, ValueError):
    """An anchor recipe is unknown, malformed or past a limit."""


class ModelError(AnchorscopeError):
    """A model cannot be loaded or run, or does not fit the dataset."""


class NotFoundError(AnchorscopeError, LookupError):
    """No dataset, image or object has the given name."""


class OutputError(AnchorscopeError):
    """A file cannot be written where it was asked for."""


class SavedError(AnchorscopeError):
    """Saved views and flags cannot be read or changed as asked."""


class NotAllowedError(AnchorscopeError):
    """The visitor's link does not allow a change to what someone else has saved."""


class EditError(AnchorscopeError, ValueError):
    """An edit cannot be made as it was asked for."""


class UnhonouredWarning(UserWarning):
    """A framework's setting affects assignment, and the recipe does not reproduce it."""


def needs_extra(subject: str, extra: str) -> str:
    """The command names packages, so it works in any folder, and without Anchorscope on PyPI."""
    return f"{subject} needs the {extra} extra. Install it with: pip install {EXTRAS[extra]}"


def suggest(given: str, known: Sequence[str], likely: Sequence[str] = ()) -> str:
    """Return a sentence that offers the known names, or the nearest where there are many.

    The nearest are sought among `likely`, where the known ones are too many to compare.
    """
    if len(known) <= _MOST_LISTED:
        return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
    nearest = difflib.get_close_matches(given[:100], likely or known, n=3, cutoff=0.5)
    if nearest:
        return f"Did you mean {' or '.join(map(repr, nearest))}?"
    return f"There are {len(known):,}, such as {', '.join(known[:5])}."
