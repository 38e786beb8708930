"""The benchmarks that can run briefly and without torch reach their last figure, on little data.

Whether a target holds is not tested here: that is for `make bench`, on an idle machine.
"""

import pytest

from benchmarks import edits, filters, growth, many_categories, predictions, runs, synth_coco

pytestmark = pytest.mark.exhaustive


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    out = tmp_path_factory.mktemp("benchmarks") / "val"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(synth_coco._IMAGE_COUNTS, "val", 60)
        patch.setattr(synth_coco, "_POOL_PER_SIZE", 1)
        synth_coco.write_dataset(out, "val")
    return out


@pytest.fixture
def output(capsys, monkeypatch):
    """Run a benchmark with some of its constants changed, and return what it prints."""

    def run(benchmark, *arguments, **constants):
        for name, value in constants.items():
            monkeypatch.setattr(benchmark, name, value)
        benchmark.main(*arguments)
        return capsys.readouterr().out

    return run


def test_filters_count_as_pycocotools_does(output, small):
    assert "95th percentile over pycocotools'" in output(filters, small)


def test_growth(output, small):
    assert "browsing, MiB" in output(growth, small, small, ROUNDS=1)


def test_predictions_score_as_cocoeval_does(output, small):
    assert "times as fast as COCOeval" in output(predictions, str(small))


def test_edits(output, small):
    assert "an undo" in output(edits, small, EARLIER=10)


def test_runs(output, small):
    assert "two runs compared" in output(runs, str(small), ROUNDS=1)


def test_many_categories(output):
    shapes = [many_categories.Shape(50, 20, 3, 12, federated, 1000) for federated in (False, True)]
    assert output(many_categories, SHAPES=shapes).count("60 objects and 240 predictions") == 2


@pytest.mark.usefixtures("short_search")
def test_the_fit_says_that_its_boxes_are_generated(output, small):
    fit = pytest.importorskip("benchmarks.fit", reason="its peer needs torch")
    printed = output(fit, str(small), SEEDS=[0], TIME_TARGETS={"torchvision-faster-rcnn": 1})
    assert "These boxes are generated" in printed
    assert "ahead of both" in printed
