import json
import shutil

import pytest

from tests.saved.saving import Page, work_of, write_split

pytestmark = pytest.mark.usefixtures("own_home")


def test_printing_and_importing(run, tmp_path, monkeypatch):
    for seed, name in enumerate(("pets", "digits")):
        Page(write_split(tmp_path / name, seed)).do_work(name)
    assert len(json.loads(run("saved")[1])["views"]) == 2
    (file := tmp_path / "saved.json").write_text(run("saved", "pets")[1])

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    assert run("saved", "--import", file)[:2] == (0, "Added 1 view and 2 flags, for pets.\n")
    assert run("saved")[1] == file.read_text()
    assert Page(tmp_path / "pets").work == work_of("pets")
    assert run("saved", "--import", tmp_path / "none.json")[0] == 2


def test_copying_work_from_one_path_to_another(run, tmp_path):
    for seed, top in enumerate("ab"):
        Page(write_split(tmp_path / top / "train", seed)).do_work(top)
    (file := tmp_path / "saved.json").write_text(run("saved", tmp_path / "a" / "train")[1])
    copy = shutil.copytree(tmp_path / "a" / "train", tmp_path / "copy")
    said = run("saved", "--import", file, "--into", copy, "--name", "project")[1]
    assert said == "Added 1 view and 2 flags, for project.\n"
    assert Page(copy, "project").work == work_of("a")
    assert "goes with --import" in run("saved", "--into", copy)[2]
