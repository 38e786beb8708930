"""The files that go with a server's datasets: each is attached where it fits."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from ..attributes.columns import Joined
from ..browse.overview import notices
from ..errors import DatasetError, ModelError
from ..evaluation.results import named_locations, with_results
from ..progress import Progress
from ..similarity.sources import with_embeddings
from ..words import counted
from ..workspace import Workspace
from .models import introduce_models, load_models
from .terminal import progress_bar, say


def attach_all(
    datasets: list[Workspace],
    reporting: Callable[[Progress], Progress],
    *,
    predictions: list[str] | None,
    model: list[str] | None,
    classes: str | None,
    attributes: list[str] | None,
    embeddings: list[str] | None,
    scheduler: str | None,
) -> list[Workspace]:
    """Attach what the options of these names give, and say what each dataset then holds."""
    with progress_bar() as bar:
        read = partial(with_results, progress=reporting(bar), classes=classes)
        for name, location in named_locations(predictions):
            datasets = _where_it_fits(datasets, partial(read, location=location, name=name))
    for file in attributes or []:
        datasets = _where_it_fits(datasets, partial(_with_table, file))
    datasets = _where_it_fits(datasets, lambda own: with_embeddings(own, embeddings))
    if model:
        datasets = _where_it_fits(datasets, _attaching_models(model, classes))
    if not (predictions or model):
        datasets = [with_demo_runs(own) if own.synthetic else own for own in datasets]
    for workspace in datasets:
        _introduce(workspace)
        introduce_models(workspace)
    if scheduler:
        from ..checks.workers import workers_for

        # Connect once now, so that a wrong address is reported here and not in the browser.
        with progress_bar() as progress, workers_for(scheduler, progress):
            datasets = [replace(workspace, scheduler=scheduler) for workspace in datasets]
    return datasets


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


def with_demo_runs(workspace: Workspace) -> Workspace:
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
