"""One image, as the viewer shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from ..attributes.fields import joined_fields
from ..checks.report import findings_of_item
from ..checks.view import FindingView, finding_views
from ..core.index import Index
from ..core.selection import Selection
from ..errors import DatasetError, RemoteError
from ..evaluation.classifiers.view import TopClasses, top_classes
from ..evaluation.label_issues.ranking import known_of_item
from ..evaluation.view import Predicted, predicted
from ..words import readable, value_text
from ..workspace import Workspace
from .shapes import Shape, shape_of


@dataclass(frozen=True)
class ItemView:
    id: str
    split: str
    also_in: list[str]  # the other splits that list it
    file_name: str | None
    width: int
    height: int
    category: int | None
    licence: str | None
    licence_url: str | None
    credit_url: str | None
    captions: list[str]
    record: int
    shapes: list[Shape]
    image_problems: Sequence[str] = ()
    findings: Sequence[FindingView] = ()
    predicted: Predicted | None = None
    top_classes: Sequence[TopClasses] = ()  # of a classifier's run, and then of its baseline
    # The values in joined tables, by attribute. Those of the records are in the raw record.
    attributes: dict[str, str] = field(default_factory=dict)
    object_attributes: dict[str, dict[str, str]] = field(default_factory=dict)  # by object ID


def item_view(workspace: Workspace, selection: Selection, item: int) -> ItemView:
    """Return an image's annotations, with its findings and its predictions."""
    try:  # a small scale is quick to decode, and still meets the file's faults
        problems = list(workspace.pixel_source.open(item, scale=1 / 8)[1])
    except (DatasetError, RemoteError) as error:
        problems = [str(error)]
    joined = joined_fields(workspace).values()

    def values_of(level: str, row: int) -> dict[str, str]:
        values = ((own.name, own.values[row].as_py()) for own in joined if own.level == level)
        return {name: value_text(value) for name, value in values if value is not None}

    return replace(
        annotations_view(selection, item),
        image_problems=list(map(readable, problems)),
        findings=[*finding_views(findings_of_item(workspace, item)), *_suspected(workspace, item)],
        predicted=predicted(selection, item),
        top_classes=top_classes(workspace, item),
        attributes=values_of("image", item),
        object_attributes={
            workspace.index.object_id(row): values
            for row in workspace.index.objects_of(item).tolist()
            if (values := values_of("object", row))
        },
    )


def annotations_view(selection: Selection, item: int) -> ItemView:
    """Return only what the annotations say of an image. Its file is not read, nor a check run."""
    index = selection.index
    [row] = index.items.slice(item, 1).to_pylist()
    return ItemView(
        id=row["id"],
        split=row["split"],
        also_in=row["also_in"],
        file_name=row["file_name"],
        width=row["width"],
        height=row["height"],
        category=None if row["category"] is None else int(index.item_categories[item]),
        licence=row["licence"],
        licence_url=_web_address(row["licence_url"]),
        credit_url=_web_address(row["credit_url"]),
        captions=row["captions"] or [],
        record=row["record"],
        shapes=[shape_of(selection, each) for each in index.objects_of(item).tolist()],
    )


def _web_address(url: str | None) -> str | None:
    """Keep only an HTTP address: it becomes a link, and a `javascript:` one would run."""
    url = (url or "").replace("\\/", "/")  # some tools escape slashes twice
    return url if url.lower().startswith(("http://", "https://")) else None


@dataclass(frozen=True)
class RecordField:
    name: str
    json: str  # as the source wrote it, on one line


def record_fields(index: Index, number: int) -> list[RecordField]:
    record = index.record(number)
    try:
        members = msgspec.json.decode(record, type=dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        members = {"": msgspec.Raw(record)}
    return [
        RecordField(name, msgspec.json.format(bytes(value), indent=0).decode())
        for name, value in members.items()
    ]


def _suspected(workspace: Workspace, item: int) -> list[FindingView]:
    """Return an image's label issues as notes."""
    item_id = workspace.index.item_id(item)
    return [
        FindingView(kind, "info", item_id, object_id, evidence, "", None, None)
        for kind, object_id, evidence in known_of_item(workspace, item)
    ]
