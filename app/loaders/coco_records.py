"""A COCO dataset's records, with every field that the source wrote."""

import json
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.index import column
from ..core.kept_objects import Keep, keeping, objects_to_keep
from ..core.selection import Selection
from ..core.splits import Rows
from ..edits.records import plain_id
from ..errors import DatasetError, NotFoundError, suggest
from ..formats.coco.header import Header, joined_fields, read_header
from ..formats.text import unquote_non_finite

Record = dict[str, Any]


class Records:
    """A COCO dataset's records, as `Dataset.records` returns them. Each is a fresh copy.

    Images are those that `where` selected, in the dataset's order, and annotations are those of
    its categories in these images. A category is given by its name, or by its ID as a
    number.
    """

    def __init__(self, selection: Selection) -> None:
        workspace = selection.workspace
        if workspace.format != "coco":
            raise DatasetError(
                f"{workspace.name} is not in COCO's format, so it has no COCO records. "
                "Use its tables: items, objects and categories."
            )
        self._selection, self._index = selection, selection.index
        self._selections: dict[Keep, Selection] = {}

    @property
    def info(self) -> Record:
        """The file's `info`: the first split's, where there are several."""
        return deepcopy(self._fields.get("info") or {})

    @property
    def licences(self) -> list[Record]:
        """The records of the file's `licenses`."""
        return deepcopy(self._fields.get("licenses") or [])

    @property
    def categories(self) -> list[Record]:
        """The records of all categories."""
        if self._index.origin:
            return list(map(self._edited_category, range(len(self._index.categories))))
        return list(deepcopy(self._fields["categories"]))

    def category(self, name: str | int) -> Record:
        """One category's record."""
        row = self._category_row(name)
        if self._index.origin:
            return self._edited_category(row)
        return self._source_category(self._index.categories.slice(row, 1).to_pylist()[0])

    def _edited_category(self, row: int) -> Record:
        assert self._index.origin
        origin, [known] = self._index.origin, self._index.categories.slice(row, 1).to_pylist()
        if (old := int(origin.categories[row])) >= 0:
            with suppress(NotFoundError):
                record = self._source_category(origin.index.categories.slice(old, 1).to_pylist()[0])
                return record | {"name": known["source_name"]}
        record = {"id": plain_id(known["id"]), "name": known["name"]}
        skeleton = [[start + 1, end + 1] for start, end in known["skeleton"]]
        pose = {"keypoints": known["keypoints"], "skeleton": skeleton}
        return record | pose if known["keypoints"] else record

    def _source_category(self, known: Record) -> Record:
        listed = (each for header in self._headers for each in header.fields["categories"])
        same_id = [each for each in listed if str(each["id"]) == known["id"]]
        if not same_id:
            raise NotFoundError(f'Annotations use the ID {known["id"]}, but "categories" lacks it.')
        same = [each for each in same_id if str(each.get("name")) == known["source_name"]]
        return dict(deepcopy((same or same_id)[0]))

    def image(self, item_id: str | int) -> Record:
        """One image's record, whatever the filter."""
        return self._read(self._index.items, np.array([self._index.item_row(item_id)]))[0]

    def images(self, category: str | int | None = None) -> list[Record]:
        """All images, or those with an annotation of the category."""
        items = self._selection.items
        if category is not None:
            owners = self._index.object_items[self._objects(category, None, "categories")]
            items = items[np.isin(items, owners)]
        return self._read(self._index.items, items)

    def annotation(self, object_id: str | int) -> Record:
        """One annotation's record, whatever the filter."""
        return self._read(self._index.objects, np.array([self._index.object_row(object_id)]))[0]

    def annotations(
        self,
        category: str | int | None = None,
        image: str | int | None = None,
        *,
        all_objects: bool = False,
        only_matching: bool = False,
    ) -> list[Record]:
        """All annotations, or those of a category, of an image, or of both.

        `all_objects` and `only_matching` are as for `Dataset.samples`.
        """
        keep = objects_to_keep(all_objects, only_matching)
        return self._read(self._index.objects, self._objects(category, image, keep))

    def _objects(self, category: str | int | None, image: str | int | None, keep: Keep) -> Rows:
        if keep not in self._selections:
            self._selections[keep] = keeping(self._selection, keep)
        selection = self._selections[keep]
        if image is None:
            rows = selection.objects
        else:
            rows = self._index.objects_of(self._index.item_row(image))
            rows = rows[selection.object_mask[rows]]
        if category is not None:
            rows = rows[self._index.object_categories[rows] == self._category_row(category)]
        return rows

    def _category_row(self, wanted: str | int) -> int:
        table, names = self._index.categories, self._index.category_names
        if wanted in names:
            return names.index(str(wanted))
        known = table["source_name" if isinstance(wanted, str) else "id"].to_pylist()
        rows = [row for row, value in enumerate(known) if value == str(wanted)]
        if len(rows) > 1:
            choices = " or ".join(repr(names[row]) for row in rows)
            raise NotFoundError(f"Several categories go by {wanted!r}. Say {choices}.")
        if not rows:
            raise NotFoundError(f"There is no category {wanted!r}. {suggest(str(wanted), names)}")
        return rows[0]

    def _read(self, table: pa.Table, rows: Rows) -> list[Record]:
        texts = map(self._index.record, column(table, "record")[rows].tolist())
        bare = any(header.bare_non_finite for header in self._headers)
        return [json.loads(unquote_non_finite(text) if bare else text) for text in texts]

    @cached_property
    def _headers(self) -> list[Header]:
        workspace = self._selection.workspace
        return [read_header(file, workspace) for file in workspace.source.files]

    @cached_property
    def _fields(self) -> Record:
        return joined_fields({str(k): header for k, header in enumerate(self._headers)})
