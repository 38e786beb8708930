"""A record as the source wrote it."""

from dataclasses import dataclass

import msgspec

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
