"""`anchorscope [PATH...]`."""

import os
import stat
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from ..anchors.audit.compiling import compiling_in_background
from ..api.naming import check_name, renamed
from ..attributes.columns import Joined
from ..browse.overview import notices
from ..errors import AnchorscopeError, DatasetError
from ..evaluation.results import with_results
from ..formats.opening import open_demo
from ..web.proxy import PublicUrl
from ..words import counted
from ..workspace import Workspace
from .options import Attributes, Classes, Images, Predictions, Scheduler
from .terminal import open_with_progress, progress_bar, say


def serve(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Datasets' folders, files or URLs, or names from `get`. With none, a demo opens.",
        ),
    ] = None,
    images: Images = None,
    predictions: Predictions = None,
    classes: Classes = None,
    attributes: Attributes = None,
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
    """Explore MNIST, CIFAR and COCO datasets, and their anchors, in a browser."""
    if version:
        say(f"anchorscope {installed_version('anchorscope')}")
        return

    public = None if public_url is None else PublicUrl.parse(public_url)
    with ThreadPoolExecutor(1) as meanwhile:  # opening leaves the interpreter idle at times
        meanwhile.map(import_module, ["fastapi", "uvicorn", "jinja2"])
        datasets = _open_all(paths or [], images, names or [])
    if predictions:
        datasets = _with_predictions(datasets, predictions, classes)
    if attributes:
        datasets = _with_attributes(datasets, attributes)
    if scheduler:
        datasets = _with_scheduler(datasets, scheduler)

    # These need the web framework, which was being imported while the datasets opened.
    from ..web.application import create_app
    from ..web.guard import is_loopback
    from ..web.pages import prepare
    from ..web.server import Server, listen, url_of
    from ..web.tokens import load_key

    listener = listen(host, port)
    if new_tokens:
        load_key(renew=True)
        say("The tokens are replaced. Restart any other server that uses them.", err=True)
    app = create_app(datasets, host, public_url)
    prepare(datasets[0])
    write_token, share_token = app.state.write_token, app.state.share_token
    url = str(public or url_of(listener))
    shared = str(public or url_of(listener, for_others=True))
    if not public_url and shared != url:
        app.state.share_origin = shared.rstrip("/")

    def announce() -> None:
        if any(workspace.index.has_objects for workspace in datasets):
            background.enter_context(compiling_in_background())
        if public:
            say(f"Listening on {url_of(listener)}", err=True)
        if shared.startswith("http:") and not is_loopback(urlsplit(shared).hostname or ""):
            say("note: over plain HTTP, the network can read tokens and images.", err=True)
        own = f"{url}?token={write_token}"
        say(f"Anchorscope is at {own if share_token else url} (Ctrl+C stops it)")
        if share_token:
            say(f"Read-only, for others: {shared}?token={share_token}")
        elif _others_can_read_output():
            say("It is private to you. Its token is left out, since others can read this log.")
        else:
            say(f"It is private to you. If the page asks for a token, open {own}")
        if not no_browser:
            # Not through a proxy, which would hide whose browser it is.
            link = f"{url_of(listener)}?token={app.state.tickets.issue()}"
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    with suppress(KeyboardInterrupt), ExitStack() as background:
        Server(app, announce).run([listener])


def _others_can_read_output() -> bool:
    """Whether standard output is a file that is open to other users, as a batch job's often is."""
    with suppress(OSError):
        file = Path(os.path.realpath("/dev/stdout"))
        mode = file.stat().st_mode
        reachable = all(folder.stat().st_mode & 0o011 for folder in file.parents)
        return stat.S_ISREG(mode) and bool(mode & 0o044) and reachable
    return False


def _open_all(paths: list[str], images: str | None, names: list[str]) -> list[Workspace]:
    if names and len(names) != len(paths):
        raise AnchorscopeError(f"Give --name once for each path: {len(paths)}, not {len(names)}.")
    for name in names:
        check_name(name)
    if paths:
        datasets = [open_with_progress(path, images) for path in paths]
    else:
        with progress_bar() as progress:
            datasets = open_demo(progress)
    if names:
        datasets = [
            renamed(workspace, name) for workspace, name in zip(datasets, names, strict=True)
        ]

    for workspace in datasets:
        counts = {
            "image": len(workspace.index.items),
            "object": len(workspace.index.objects),
            "finding": len(workspace.index.findings),
        }
        told = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
        kind = f"synthetic {workspace.format}" if workspace.synthetic else workspace.format
        say(f"{workspace.name} ({kind}): {told}", err=True)
        for notice in notices(workspace):
            say(f"  note: {notice}", err=True)
    return datasets


def _with_scheduler(datasets: list[Workspace], scheduler: str) -> list[Workspace]:
    """Connect once now, so that a wrong address is reported here and not in the browser."""
    from ..checks.scan import workers_for

    with progress_bar() as progress, workers_for(scheduler, progress):
        return [replace(workspace, scheduler=scheduler) for workspace in datasets]


def _with_attributes(datasets: list[Workspace], files: list[str]) -> list[Workspace]:
    """Join each table to the datasets that it fits. It is an error if it fits none."""
    from ..attributes.joining import with_attributes

    opened = list(datasets)
    fitting: list[list[str]] = [[] for _ in datasets]
    for file in files:
        refusals = []
        for place, workspace in enumerate(datasets):
            try:
                opened[place] = with_attributes(workspace, [*fitting[place], file])
                fitting[place].append(file)
            except DatasetError as error:
                refusals.append(error)
        if len(refusals) == len(datasets):
            raise refusals[0]
    for workspace in opened:
        if joined := workspace.attached(Joined):
            say(f"{workspace.name}: joined {counted(len(joined.columns), 'attribute')}", err=True)
            for notice in joined.notices:
                say(f"  note: {notice}", err=True)
    return opened


def _with_predictions(datasets: list[Workspace], file: str, classes: str | None) -> list[Workspace]:
    """Give the predictions to each dataset that they fit. It is an error if they fit none."""
    opened, refusals = [], []
    for workspace in datasets:
        try:
            with progress_bar() as progress:
                opened.append(with_results(workspace, file, progress, classes))
        except DatasetError as error:
            opened.append(workspace)
            refusals.append(error)
        if own := opened[-1].predictions:
            say(f"{workspace.name}: {counted(len(own), 'prediction')} from {own.name}", err=True)
            say(f"  {own.reading}", err=True)
            for finding in own.findings:
                say(f"  {finding.severity}: {finding.message}", err=True)
    if len(refusals) == len(datasets):
        raise refusals[0]
    return opened
