import json
import shlex

import anchorscope


def test_it_prints_what_python_says_and_a_fix_can_be_pasted(run, coco):
    wanted = anchorscope.explain(coco.open(), 31)
    status, out, _ = run("explain", coco.root, "--object", 31)
    assert status == 0
    assert f"car 31 in image 3: {wanted.verdict} (aspect ratio)\n  {wanted.text}\n" in out

    options = next(line for line in out.splitlines() if line.strip().startswith("--set"))
    assert (
        "car 31 in image 3: matched"
        in run("explain", coco.root, "--object", 31, *shlex.split(options))[1]
    )


def test_json_for_an_image_a_filter_and_a_trial_box(run, coco):
    def explained(*words):
        out = run("explain", coco.root, "--json", "--no-fixes", *words)[1]
        return [(each["item"], each["object"]) for each in json.loads(out)["explanations"]]

    assert explained("--item", 2) == [("2", "21"), ("2", "22"), ("2", "23")]
    assert explained("--where", "crowd=true") == [("2", "23")]
    assert explained("--item", 4, "--trial", "5,5,20,20") == [("4", "trial box")]


def test_refusals_have_status_2(run, coco):
    for words, cause in (
        (["--object", 99], "No object has the ID"),
        (["--trial", "1,1,5,5"], "--item"),
        (["--item", 1, "--trial", "1,1,0,5"], "x,y,w,h"),
        (["--set", "matching.high=7"], "matching.high"),
        (["--recipe", "yolo"], "no preset 'yolo'"),
    ):
        status, _, err = run("explain", coco.root, *words)
        assert (status, cause in err) == (2, True)


def test_recipe_lists_prints_and_exports(run, tmp_path):
    assert [line.split()[0] for line in run("recipe")[1].splitlines()] == anchorscope.presets()

    (tmp_path / "mine.toml").write_text(run("recipe", "yolov5", "--set", "matching.limit=5")[1])
    assert anchorscope.recipe(tmp_path / "mine.toml").matching.limit == 5
    assert "anchor_t: 5" in run("recipe", tmp_path / "mine.toml", "--snippet")[1]


def test_a_misspelt_command_is_recognised(run):
    assert "Did you mean explain?" in run("explian", "somewhere")[2]
