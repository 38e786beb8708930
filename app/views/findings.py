"""Problems in the source, and the raw records behind them."""

from dataclasses import dataclass

import msgspec
import pyarrow as pa

from ..dataset.index import Index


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


@dataclass(frozen=True)
class FindingView:
    code: str
    severity: str
    item: str | None
    object: str | None
    message: str
    file: str
    line: int | None
    record: int | None  # its number, for the route that returns a record


def finding_views(findings: pa.Table) -> list[FindingView]:
    return [FindingView(**row) for row in findings.drop_columns("item_row").to_pylist()]
