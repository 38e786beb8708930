import json

import pytest

from anchorscope.sharing.saved.views import save_view


@pytest.mark.usefixtures("own_home")
def test_printing_and_importing(run, tmp_path, monkeypatch):
    for dataset in ("pets", "digits"):
        save_view(dataset, f"of {dataset}", "", "item=1")
    assert len(json.loads(run("saved")[1])["views"]) == 2
    (file := tmp_path / "saved.json").write_text(run("saved", "pets")[1])

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    assert run("saved", "--import", file)[:2] == (0, "Added 1 view and 0 flags, for pets.\n")
    assert run("saved")[1] == file.read_text()
    assert run("saved", "--import", tmp_path / "none.json")[0] == 2
