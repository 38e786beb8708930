"""A finding about two images needs both in the page, though its filter selects only the later."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pyarrow.compute as pc

from ...checks.fields import report_for
from ...checks.view import FindingView
from ...core.selection import Selection
from ...words import readable


def with_pairs(selection: Selection) -> tuple[Selection, dict[int, list[FindingView]]]:
    """Return the selection with the other image of each pair beside it, and the images' findings.

    The report's own messages can name paths, so these are written anew.
    """
    index, conditions = selection.index, selection.query.conditions()
    kinds = [
        kind
        for name, own, negated in conditions
        if name == "finding" and not negated
        for kind in own
    ]
    if not kinds:
        return selection, {}
    table = report_for(selection.context, tuple(kinds)).of_kinds(kinds)
    is_selected = pc.field("item_row").isin(selection.items)
    others: defaultdict[int, list[int]] = defaultdict(list)
    findings: defaultdict[int, list[FindingView]] = defaultdict(list)
    for row in table.filter(is_selected & pc.field("other_item_row").is_valid()).to_pylist():
        others[row["item_row"]].append(row["other_item_row"])
        for own, other in (("", "other_"), ("other_", "")):
            at, other_object = row[f"{other}item_row"], row[f"{other}object"]
            name = PureWindowsPath(index.items["file_name"][at].as_py() or row[f"{other}item"]).name
            place = f"{readable(name)} in {index.items['split'][at]}"
            named = place if other_object is None else f"object {other_object}"
            message = f"{row['code'].replace('-', ' ').capitalize()}: the other one is {named}."
            subject = row[f"{own}item"], row[f"{own}object"]
            findings[row[f"{own}item_row"]].append(
                FindingView(
                    row["code"],
                    row["severity"],
                    *subject,
                    message,
                    "",
                    None,
                    None,
                    row[f"{other}item"],
                    other_object,
                )
            )

    order = (own for item in selection.items.tolist() for own in (*others[item], item))
    items = np.array(list(dict.fromkeys(order)), np.int64)
    added = np.isin(np.arange(len(index.items)), items) & ~selection.item_mask
    objects = selection.object_mask | added[index.object_items]
    both = replace(selection, item_mask=selection.item_mask | added, object_mask=objects)
    vars(both)["items"] = items
    return both, findings
