"""Saved work for datasets at URLs."""

import shutil

from tests.saved.saving import NO_WORK, Page, work_of, write_split


def test_work_stays_with_its_url_and_fetches_no_image(bucket, tmp_path, own_home):
    for seed, top in enumerate("ab"):
        write_split(tmp_path / "sets" / top / "train", seed)
    url = bucket.upload(tmp_path / "sets")
    Page(f"{url}/a/train").do_work("a")
    shutil.rmtree(own_home / "cache")
    assert (Page(f"{url}/a/train").work, Page(f"{url}/b/train").work) == (work_of("a"), NO_WORK)
    assert Page(tmp_path / "sets" / "a" / "train").work == NO_WORK  # a copy
    assert bucket.asked("GET PART", "png") == []


def test_work_follows_a_dataset_that_is_moved_to_a_bucket(bucket, tmp_path):
    Page(folder := write_split(tmp_path / "train", 1)).do_work("a")
    url = bucket.upload(folder)
    shutil.rmtree(folder)
    assert Page(url).work == work_of("a")
