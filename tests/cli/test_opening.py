"""The options that several commands share."""

import json

import pytest

SHARED = ["--images", "--name", "--predictions", "--where", "--recipe", "--set"]


@pytest.mark.parametrize("command", ["info", "audit", "explain", "fit", "export", "evaluate"])
def test_each_command_that_takes_a_filter_takes_the_same_options(run, command):
    status, out, _ = run(command, "--help")
    assert (status, [option for option in SHARED if f"{option} " not in out]) == (0, [])


def test_an_audit_finds_undeclared_sizes_in_the_images_folder(run, coco, tmp_path):
    def audit(*words):
        return json.loads(run("audit", coco.root, *words, "--json")[1])["boxes"]

    declared = audit()
    for image in coco.document["images"]:
        del image["width"], image["height"]
    coco.write()
    elsewhere = coco.images.rename(tmp_path / "elsewhere")
    assert audit() != declared
    assert audit("--images", elsewhere) == declared


def test_a_bad_name_is_refused_before_the_dataset_is_read(run, tmp_path):
    status, _, err = run("info", tmp_path / "absent", "--name", "a/b")
    assert (status, "The name 'a/b' cannot go into links" in err) == (2, True)
