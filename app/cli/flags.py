"""`anchorscope flags`."""

import sys
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
import typer

from ..api import flags as api
from ..api.datasets import Dataset
from ..core.query import Mode
from ..errors import AnchorscopeError
from ..exports.tables import write_csv
from ..saved.flags import box_in
from ..words import counted
from . import options
from .opening import DatasetOptions
from .terminal import say, say_json


def flags(
    path: options.DatasetPath,
    where: options.Where = "",
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="List only this label.")] = None,
    add: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Flag --item or --object, or all that --where selects."),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="The new flag's note.")] = "",
    item: Annotated[str | None, typer.Option(metavar="ID", help="The image to flag.")] = None,
    object_id: Annotated[
        str | None, typer.Option("--object", metavar="ID", help="The object to flag.")
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="A box of --item to flag, such as a missing label."),
    ] = None,
    mode: Annotated[Mode, typer.Option(help="What --where selects, for --add.")] = "images",
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: your login name.")
    ] = None,
    predictions: options.Predictions = None,
    attributes: options.Attributes = None,
    images: options.Images = None,
    columns: options.Columns = None,
    name: options.Name = None,
    as_json: options.AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """List a dataset's flags with their replies, or add some."""
    if add is None and (note or item or object_id or box or author):
        raise AnchorscopeError("--item, --object, --box, --note and --author go with --add LABEL.")
    if add is not None and (label or as_csv):
        raise AnchorscopeError("--label and --csv are for listing flags. Leave them or --add out.")
    if add is not None and bool(where) == bool(item or object_id):
        raise AnchorscopeError("Say what to flag: either --item or --object, or else --where.")
    if as_json and as_csv:
        raise AnchorscopeError("Give --json or --csv, not both.")
    given_box = None if box is None else box_in(box)
    data = Dataset(
        DatasetOptions(
            path, images, name, predictions, where, attributes=attributes, columns=columns
        ).open()
    )
    if add is not None:
        count = api.add_flag(
            data,
            add,
            note,
            item_id=item,
            object_id=object_id,
            box=given_box,
            mode=mode,
            author=author,
        )
        return say_json({"flagged": count}) if as_json else say(f"Set {counted(count, 'flag')}.")
    table = api.flags(data, label)
    if as_csv:
        return write_csv(_with_box_columns(table), sys.stdout.buffer)
    if as_json:
        return say_json({"flags": table.to_pylist()})
    keys = set()
    for row in table.to_pylist():
        if row["key"] not in keys:
            keys.add(row["key"])
            place = f"image {row['item_id']}"
            if row["object_id"] is not None:
                place += f", object {row['object_id']}"
            elif row["bbox"]:
                place += ", box [{:g}, {:g}, {:g}, {:g}]".format(*row["bbox"])
            say(f"{row['label']}: {place}{' (orphan)' if row['is_orphan'] else ''}")
        if said := ": ".join(filter(None, [row["author"], row["note"]])):
            say("  " + said.replace("\n", "\n    "))
    return say(f"{data.name}: {counted(len(keys), 'flag')}.")


def _with_box_columns(table: pa.Table) -> pa.Table:
    for number, name in enumerate("xywh"):
        table = table.append_column(name, pc.list_element(table["bbox"], number))
    return table.drop_columns("bbox")
