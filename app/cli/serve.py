"""`anchorscope [PATH...]`."""

import os
import stat
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version as installed_version
from itertools import zip_longest
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from ..anchors.audit.compiling import compiling_in_background
from ..api.naming import check_name, renamed
from ..attributes.columns import Joined
from ..browse.overview import notices
from ..errors import AnchorscopeError, DatasetError, ModelError
from ..evaluation.results import named_locations, with_results
from ..formats.opening import open_demo
from ..similarity.sources import with_embeddings
from ..web.proxy import PublicUrl
from ..words import counted
from ..workspace import Workspace
from .models import introduce_models, load_models
from .options import Attributes, Classes, Columns, Embeddings, Images, Model, Predictions, Scheduler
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
        say(f"anchorscope {installed_version('anchorscope')}")
        return

    public = None if public_url is None else PublicUrl.parse(public_url)
    with ThreadPoolExecutor(1) as meanwhile:  # opening leaves the interpreter idle at times
        meanwhile.map(import_module, ["fastapi", "uvicorn", "jinja2"])
        datasets = _open_all(paths or [], images, columns, names or [])
    with progress_bar() as progress:
        read = partial(with_results, progress=progress, classes=classes)
        for name, location in named_locations(predictions):
            datasets = _where_it_fits(datasets, partial(read, location=location, name=name))
    for file in attributes or []:
        datasets = _where_it_fits(datasets, partial(_with_table, file))
    datasets = _where_it_fits(datasets, lambda own: with_embeddings(own, embeddings))
    if model:
        datasets = _where_it_fits(datasets, _attaching_models(model, classes))
    if not (predictions or model):
        datasets = [_with_demo_runs(own) if own.synthetic else own for own in datasets]
    for workspace in datasets:
        _introduce(workspace)
        introduce_models(workspace)
    if scheduler:
        from ..checks.scan import workers_for

        # Connect once now, so that a wrong address is reported here and not in the browser.
        with progress_bar() as progress, workers_for(scheduler, progress):
            datasets = [replace(workspace, scheduler=scheduler) for workspace in datasets]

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
            say(f"To flag, reply and review: {shared}?token={app.state.review_token}")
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


def _open_all(
    paths: list[str], images: str | None, columns: str | None, names: list[str]
) -> list[Workspace]:
    if names and len(names) != len(paths):
        raise AnchorscopeError(f"Give --name once for each path: {len(paths)}, not {len(names)}.")
    for name in names:
        check_name(name)
    if not paths:
        with progress_bar() as progress:
            return open_demo(progress)
    return [
        renamed(open_with_progress(path, images, columns, can_ask=True), name)
        for path, name in zip_longest(paths, names)
    ]


def _where_it_fits(
    datasets: list[Workspace], attach: Callable[[Workspace], Workspace]
) -> list[Workspace]:
    """Attach a file to each dataset that it fits. It is an error if it fits none."""
    opened, refusals = list(datasets), []
    for at, workspace in enumerate(datasets):
        try:
            opened[at] = attach(workspace)
        except (DatasetError, ModelError) as error:
            refusals.append(error)
    if len(refusals) == len(datasets):
        raise refusals[0]
    return opened


def _attaching_models(paths: list[str], classes: str | None) -> Callable[[Workspace], Workspace]:
    """A dataset's kind decides whether the files are taken for detectors or for classifiers."""
    from ..models.classifiers.running import JoinedClassifier
    from ..models.joining import attach, with_models

    detectors = cache(partial(load_models, paths))

    def with_them(workspace: Workspace) -> Workspace:
        if workspace.index.has_objects:
            return with_models(workspace, detectors(), classes)
        return attach(workspace, [JoinedClassifier.of(workspace, path, classes) for path in paths])

    return with_them


def _with_demo_runs(workspace: Workspace) -> Workspace:
    root = workspace.source.root
    runs = {file.stem: file for file in root.glob("runs/*")}
    runs |= {file.name: file for file in root.glob("predictions*.json")}
    for name in sorted(runs, key=lambda own: runs[own].stem):
        workspace = with_results(workspace, runs[name], name=name)
    return workspace


def _with_table(file: str, workspace: Workspace) -> Workspace:
    from ..attributes.joining import with_attributes

    earlier = workspace.attached(Joined)
    return with_attributes(workspace, [*(earlier.paths if earlier else []), file])


def _introduce(workspace: Workspace) -> None:
    name, index = workspace.name, workspace.index
    counts = {"image": index.items, "object": index.objects, "finding": index.findings}
    told = ", ".join(counted(len(table), noun) for noun, table in counts.items() if len(table))
    kind = f"synthetic {workspace.format}" if workspace.synthetic else workspace.format
    lines = [f"{name} ({kind}): {told}"]
    if joined := workspace.attached(Joined):
        lines.append(f"{name}: joined {counted(len(joined.columns), 'attribute')}")
    lines += [f"  note: {notice}" for notice in notices(workspace)]
    for own in () if workspace.synthetic else workspace.runs:
        lines += [f"{name}: {counted(len(own), 'prediction')} from {own.name}", f"  {own.reading}"]
        lines += [f"  {finding.severity}: {finding.message}" for finding in own.findings]
    say("\n".join(lines), err=True)
