"""Findings with one cause, as one finding with a count.

A report keeps a row for each image or object, so that filters and fixes have exact subjects. Here
each row gets a `leader`: the row that stands for its finding.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index, column
from ..core.splits import Rows
from ..core.tables import has_code, rows_in
from ..words import counted

_MANY = 10  # with one fault and one remedy in a split, from which they are one finding
_MANY_PAIRS = 1 / 3  # of a split. With fewer, each pair is a case of its own
# Their messages name the cause, so equal messages are one finding, in whichever split.
_NAME_THEIR_CAUSE = ("similar-category-names", "unknown-category", "unknown-label")
# What follows from a finding, in its split or in its image. None is more severe than its cause.
_OF_BOXES = ("box-outside-image", "box-differs-from-mask", "whole-image-box")
_OF_PAIRS = ("duplicate-object", "object-with-two-labels")
_EFFECTS = {
    "boxes-look-like-corners": (*_OF_BOXES, *_OF_PAIRS),
    "boxes-look-normalised": (*_OF_BOXES, *_OF_PAIRS),
    "wrong-size": (*_OF_BOXES, "invalid-mask", "faulty-mask", "empty-mask"),
}
_BEFORE_REMEDY = r"(?s)^.*\. "
_DETAILS = r"\S*[\d/]\S*|\S+\.\w+"  # numbers, and the names of files


def with_leaders(index: Index, table: pa.Table) -> pa.Table:
    """Add the column `leader` to a table of findings."""
    leaders = np.arange(len(table))
    if len(table) > 1:
        follows = _causes(index, table)
        own = np.flatnonzero(follows == leaders)
        leaders[own] = own[_first_alike(index, table.take(own))]
        leaders = leaders[follows]
    return table.append_column("leader", pa.array(leaders))


def _splits(index: Index, items: Rows) -> Rows:
    return np.asarray(np.append(index.item_splits, -1)[items])


def _causes(index: Index, table: pa.Table) -> Rows:
    """Return for each row the finding that it follows from, or else the row itself."""
    follows, items = np.arange(len(table)), rows_in(table, "item_row")
    for code, effects in _EFFECTS.items():
        causes = np.full(len(index.items) + 1, -1)  # for each image
        for row in np.flatnonzero(has_code(table, (code,))).tolist():
            if items[row] >= 0:
                causes[items[row]] = row
            else:
                is_its = np.array(index.split_files) == table["file"][row].as_py()
                causes[:-1][is_its[index.source_splits]] = row
        follows = np.where(has_code(table, effects) & (causes[items] >= 0), causes[items], follows)
    return follows


def _first_alike(index: Index, table: pa.Table) -> Rows:
    """Return for each row the first that is one finding with it."""
    items, objects = rows_in(table, "item_row"), rows_in(table, "object_row")
    named = has_code(table, _NAME_THEIR_CAUSE)
    splits = np.where(named, -1, _splits(index, items))
    remedies = pc.replace_substring_regex(table["message"], _BEFORE_REMEDY, "")
    remedies = pc.replace_substring_regex(remedies, _DETAILS, "")
    parts = table["code"], table["severity"], pa.array(splits).cast(pa.string())
    keys = pc.binary_join_element_wise(*parts, pc.if_else(named, table["message"], remedies), " ")
    groups = keys.combine_chunks().dictionary_encode().indices.to_numpy()
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)

    least = np.where(named, 2.0, _MANY)
    if (pairs := rows_in(table, "other_item_row") >= 0).any():
        sizes = [np.bincount(index.item_splits, own) for own in (None, index.object_counts)]
        size = np.where(objects[pairs] < 0, sizes[0][splits[pairs]], sizes[1][splits[pairs]])
        least[pairs] = np.maximum(_MANY, _MANY_PAIRS * size)
    return np.where(counts[groups] >= least, firsts[groups], np.arange(len(table)))


def one_for_each_cause(index: Index, table: pa.Table) -> pa.Table:
    """Return the leaders, each with the `count` of its subjects and a message that says so."""
    leaders = column(table, "leader")
    order = np.argsort(leaders, kind="stable")
    rows, starts, sizes = np.unique(leaders[order], return_index=True, return_counts=True)
    found = table.take(rows)
    counts, messages = np.ones(len(rows), np.int64), []
    for k in np.flatnonzero(sizes > 1).tolist():
        members = table.take(order[starts[k] : starts[k] + sizes[k]])
        counts[k], message = _summed_up(index, found.slice(k, 1).to_pylist()[0], members)
        messages.append(message)
    said = found["message"].combine_chunks()
    said = pc.replace_with_mask(said, sizes > 1, pa.array(messages, pa.string()))
    found = found.set_column(found.column_names.index("message"), "message", said)
    return found.append_column("count", pa.array(counts))


def _summed_up(index: Index, leader: dict[str, object], members: pa.Table) -> tuple[int, str]:
    is_own = pc.field("code") == leader["code"]
    own, effects = members.filter(is_own), members.filter(~is_own)
    count, message = len(own), str(leader["message"])
    if count > 1 and leader["code"] != "similar-category-names":
        noun = "object" if leader["object"] else "image" if leader["item"] else "record"
        splits = np.unique(_splits(index, rows_in(own, "item_row")))
        is_in_one = len(index.split_names) > 1 and len(splits) == 1 and splits[0] >= 0
        where = f" of {index.split_names[splits[0]]}" if is_in_one else ""
        message = f"{counted(count, noun)}{where} have this fault. The first: {message}"
    if len(effects):
        objects = len(effects["object_row"].unique())
        codes = ", ".join(effects["code"].unique().to_pylist())
        message += f" It explains what was found of {counted(objects, 'object')}: {codes}."
        count = count if leader["item"] else objects
    return count, message
