"""No format takes another's folder because one of its files was left there."""

from pathlib import Path

import pytest

from anchorscope.formats.recognition import recognise
from tests.formats.small_datasets import LABELS, write_dataset, write_files


@pytest.mark.parametrize("folder", ["", "old/"])
@pytest.mark.parametrize("format", [*LABELS, "folders"])
def test_a_stray_file_of_any_other_format_changes_nothing(tmp_path, format, folder):
    opened = {}
    for other in LABELS.keys() - {format}:
        root = write_dataset(tmp_path / other / "pets", format)
        files = LABELS[other](["stray"])
        write_files(root, {folder + Path(name).name: own for name, own in files.items()})
        opened[other] = recognise(root).format
    assert {other: own for other, own in opened.items() if own != format} == {}
