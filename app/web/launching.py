"""The explorer, served from a running program or a notebook."""

import atexit
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Self
from urllib.parse import quote, urlencode

from numpy.typing import ArrayLike

from ..anchors.attached import Models
from ..anchors.audit.analysis import Recipes
from ..anchors.audit.compiling import compiling_in_background
from ..anchors.links import recipe_pairs
from ..api.datasets import Dataset
from ..api.naming import check_name, renamed
from ..api.recipes import PathLike
from ..core.selection import Selection
from ..errors import AnchorscopeError, DatasetError
from ..formats.in_memory import is_coco_object, open_arrays, open_coco_object
from ..formats.opening import open_dataset
from ..loaders.arguments import whole
from ..loaders.samples import Channels
from ..workspace import Workspace

_MOST_ID_CHARACTERS = 8_000  # a longer URL may not be served


class Explorer:
    """A server that `launch` started, at the address `url`.

    It runs until `stop`, the end of its `with` block, or the end of the program. Only the user who
    started it gets in without `token`, which is not shown, since a notebook's file keeps what is.
    """

    def __init__(self, url: str, token: str, frame: str, running: ExitStack) -> None:
        self.url = url
        self.token = token
        self._frame = frame
        self._running = running
        self._stopped = threading.Event()
        atexit.register(self.stop)

    def stop(self) -> None:
        """Stop the server and free its port. Stopping it again does nothing."""
        self._running.close()
        self._stopped.set()
        atexit.unregister(self.stop)

    def wait(self) -> None:
        """Keep a script alive until Ctrl+C, or until another thread calls `stop`."""
        from .server import wait_for

        with self, suppress(KeyboardInterrupt):
            wait_for(self._stopped)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        state = ", stopped," if self._stopped.is_set() else ""
        return f"<Explorer{state} at {self.url}>"

    def _repr_html_(self) -> str | None:
        return None if self._stopped.is_set() else self._frame


def launch(
    data: object,
    labels: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    *,
    images: PathLike | None = None,
    channels: Channels = None,
    name: str | None = None,
    port: int | None = None,
    height: int = 720,
    proxy: str | bool = True,
) -> Explorer:
    """Serve the explorer on loopback, in the background. A notebook shows the result inline.

    Args:
        data: A `Dataset`, which opens with its filter; a path; a pycocotools `COCO` object; or an
            array of grey or RGB images, as uint8 or as floats from 0 to 1.
        labels: For an array: a number or a name for each image.
        classes: For an array: the labels' names, from 0.
        images: For a path or a `COCO` object: the images' folder.
        channels: For an array whose shape leaves that in doubt: "first" or "last".
        name: The dataset's name in links, which its flags and views are saved under.
        port: The port to listen on. By default it is 8642, or a free one if that is busy.
        height: The height of the frame in a notebook, in pixels.
        proxy: The address at which the browser reaches a port of this machine, such as
            "/user/me/proxy/{port}". True finds that of Jupyter, Colab or code-server.

    Returns:
        The running server, with its `url`. A script calls its `wait` to keep it up.
    """
    # Imported here so that naming this function does not load the web framework.
    from .application import create_app
    from .notebooks import find_proxy, frame_html
    from .server import serving_in_background

    height = whole(height, "height")
    if port is not None and port not in range(65_536):
        raise AnchorscopeError(f"port is {port!r}. Give a whole number from 0 to 65535.")
    check_name(name)
    notebook = find_proxy(proxy)
    opened = _opened(data, labels, classes, images, channels)
    # The recipes go into the link, where the user can change them.
    kept = tuple(each for each in opened.attachments if not isinstance(each, Recipes))
    served = replace(renamed(opened, name), attachments=kept)
    pairs, exact = view_of(data.selection) if isinstance(data, Dataset) else ([], True)
    if not exact:
        message = (
            "No link can select just what `where` did here, so the explorer's filter differs. "
            "Use one recipe, and no long list of IDs."
        )
        warnings.warn(message, stacklevel=2)

    app = create_app([served], notebook=notebook)
    with ExitStack() as running:
        running.callback(app.state.catalogue.stop_models)
        root = running.enter_context(serving_in_background(app, port))
        if served.index.has_objects:
            running.enter_context(compiling_in_background())
        root = root.rstrip("/") + (notebook.mount if notebook else "")
        url = f"{root}/d/{quote(served.name, safe='')}?{urlencode(pairs, safe=',/')}".removesuffix(
            "?"
        )
        frame = frame_html(url, notebook, height)
        return Explorer(url, app.state.write_token, frame, running.pop_all())


def _opened(
    data: object,
    labels: ArrayLike | None,
    classes: Sequence[str] | None,
    images: PathLike | None,
    channels: Channels,
) -> Workspace:
    def refuse(kind: str, **arguments: object) -> None:
        if unused := [key for key, value in arguments.items() if value is not None]:
            raise DatasetError(f"{unused[0]} does not go with {kind}. Leave it out.")

    for_arrays = {"labels": labels, "classes": classes, "channels": channels}
    if isinstance(data, Dataset):
        refuse("a dataset that is open", images=images, **for_arrays)
        return data.workspace
    if isinstance(data, str | os.PathLike):
        refuse("a path", **for_arrays)
        return open_dataset(data, images, can_ask=True)
    if is_coco_object(data):
        refuse("a COCO object", **for_arrays)
        return open_coco_object(data, images)
    if not (hasattr(data, "__array__") or isinstance(data, list | tuple)):
        raise DatasetError(
            f"A {type(data).__name__} cannot be shown. Give a dataset, a path, a pycocotools COCO "
            "object, or an array of images with their labels."
        )
    refuse("an array of images", images=images)
    return open_arrays(data, labels, classes, channels)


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
    index = None if selection.workspace.attached(Models) else selection.index
    pairs += recipe_pairs(recipes.recipe, recipes.versus, index)
    if selection.workspace.attached(Recipes) and selection.workspace.predictions:
        pairs += [] if "recipe" in dict(pairs) else [("recipe", recipes.recipe.preset)]
    return pairs, exact
