"""`anchorscope [PATH...]`."""

import os
import stat
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import starmap, zip_longest
from pathlib import Path
from socket import socket
from typing import Annotated
from urllib.parse import urlsplit

import typer
from starlette.datastructures import State

from ..api.naming import check_name, renamed
from ..core.index_cache import index_folder
from ..core.source import Source
from ..errors import AnchorscopeError
from ..formats.opening import open_dataset, open_demo
from ..web.guard import is_loopback, serves_only_owner
from ..web.opening import Opening
from ..web.proxy import PublicUrl
from ..web.server import listen, serving, url_of
from ..web.tokens import load_key, new_token
from ..workspace import Workspace
from .options import Attributes, Classes, Columns, Embeddings, Images, Model, Predictions, Scheduler
from .process import import_fastapi, settle
from .terminal import progress_bar, say

_BROWSER_DELAY = 0.5  # seconds, in which most mistakes in a command come to light


def serve(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Datasets' folders, files or URLs, or names from `get`. With none, a demo opens.",
        ),
    ] = None,
    images: Images = None,
    columns: Columns = None,
    predictions: Predictions = None,
    model: Model = None,
    classes: Classes = None,
    attributes: Attributes = None,
    embeddings: Embeddings = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="A dataset's name in links and for its flags. Give one for each path.",
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. With any but loopback, you too need a token.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help="The port to listen on. Default: 8642, or a free one if that is busy.",
        ),
    ] = None,
    public_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The address that browsers use, such as a reverse proxy's. It needs a token.",
        ),
    ] = None,
    scheduler: Scheduler = None,
    new_tokens: Annotated[
        bool, typer.Option("--new-tokens", help="Replace all tokens. Earlier links stop working.")
    ] = False,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the URL without opening a browser.")
    ] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Explore datasets in a browser: their labels, their anchors and their predictions."""
    if version:
        from importlib.metadata import version as installed_version

        say(f"anchorscope {installed_version('anchorscope')}")
        return

    public = None if public_url is None else PublicUrl.parse(public_url)
    listener, ticket = listen(host, port), new_token()
    is_private = serves_only_owner(host, public_url)
    with ExitStack() as running:
        wait = running.enter_context(serving(opening := Opening(is_private), listener))
        running.enter_context(closing(opening))
        # Not through a proxy, which would hide whose browser it is.
        link = None if no_browser else f"{url_of(listener)}?token={ticket}"
        with _starting_browser(link, early=is_private):
            datasets = _open_all(paths or [], images, columns, names or [], opening)

            # The page that shows the progress has not had to wait for these.
            from ..anchors.audit.compiling import compiling_in_background
            from ..web.application import create_app
            from ..web.pages import prepare
            from .attaching import attach_all

            datasets = attach_all(
                datasets,
                opening.reporting,
                predictions=predictions,
                model=model,
                classes=classes,
                attributes=attributes,
                embeddings=embeddings,
                scheduler=scheduler,
            )
            if new_tokens:
                load_key(renew=True)
                say("The tokens are replaced. Restart any other server that uses them.", err=True)
            app = create_app(datasets, host, public_url)
            app.state.tickets.issue(ticket)
            prepare(datasets[0])
            if not public and (shared := url_of(listener, for_others=True)) != url_of(listener):
                app.state.share_origin = shared.rstrip("/")
            opening.ready(app)
        with suppress(KeyboardInterrupt):
            _announce(app.state, listener, public)
            if any(workspace.index.has_objects for workspace in datasets):
                running.enter_context(compiling_in_background())
            wait()


@contextmanager
def _starting_browser(link: str | None, early: bool) -> Iterator[None]:
    """Open the link after the block or, if that is slow and it may be `early`, during it."""
    is_over, has_failed = threading.Event(), threading.Event()

    def start() -> None:
        is_over.wait(_BROWSER_DELAY if early else None)
        if link and not has_failed.is_set():
            import_module("webbrowser").open(link)

    threading.Thread(target=start, daemon=True).start()
    try:
        yield
    except BaseException:
        has_failed.set()
        raise
    finally:
        is_over.set()


def _announce(state: State, listener: socket, public: PublicUrl | None) -> None:
    url, shared = (str(public or url_of(listener, for_others)) for for_others in (False, True))
    if public:
        say(f"Listening on {url_of(listener)}", err=True)
    if shared.startswith("http:") and not is_loopback(urlsplit(shared).hostname or ""):
        say("note: over plain HTTP, the network can read tokens and images.", err=True)
    own = f"{url}?token={state.write_token}"
    say(f"Anchorscope is at {own if state.share_token else url} (Ctrl+C stops it)")
    if state.share_token:
        say(f"Read-only, for others: {shared}?token={state.share_token}")
        say(f"To flag, reply and review: {shared}?token={state.review_token}")
    elif _others_can_read_output():
        say("It is private to you. Its token is left out, since others can read this log.")
    else:
        say(f"It is private to you. If the page asks for a token, open {own}")


def _others_can_read_output() -> bool:
    """Whether standard output is a file that is open to other users, as a batch job's often is."""
    with suppress(OSError):
        file = Path(os.path.realpath("/dev/stdout"))
        mode = file.stat().st_mode
        reachable = all(folder.stat().st_mode & 0o011 for folder in file.parents)
        return stat.S_ISREG(mode) and bool(mode & 0o044) and reachable
    return False


def _load_explorer() -> None:
    """Opening leaves the interpreter idle at times, and other processes take some of its work."""
    import_fastapi()
    for module in ("..web.application", "..web.routes.grid", ".attaching"):
        import_module(module, __package__)
    import_module("..web.pages", __package__).prepare_page()
    settle()


def _open_all(
    paths: list[str], images: str | None, columns: str | None, names: list[str], opening: Opening
) -> list[Workspace]:
    if names and len(names) != len(paths):
        raise AnchorscopeError(f"Give --name once for each path: {len(paths)}, not {len(names)}.")
    for name in names:
        check_name(name)
    with ThreadPoolExecutor(1) as meanwhile, progress_bar() as bar:
        reported, load = opening.reporting(bar), cache(lambda: meanwhile.submit(_load_explorer))

        def recognised(source: Source) -> None:
            opening.recognised(source)
            if index_folder(source).exists():
                load()

        def progress(step: str, done: float) -> None:
            """A reader reports once its further processes are at work."""
            reported(step, done)
            load()

        def opened_as(path: str, name: str | None) -> Workspace:
            own = open_dataset(path, images, progress, columns, True, recognised, waits=False)
            return renamed(own, name)

        opened = list(starmap(opened_as, zip_longest(paths, names)))
        load()
        return opened or open_demo(progress)
