import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope import RecipeError
from anchorscope.anchors.recipes import (
    as_tables,
    differences,
    edit,
    format_changes,
    parse_changes,
    parse_recipe,
)
from tests.anchors.images import assign

FASTER = "torchvision-faster-rcnn"
PRESETS = anchorscope.presets()


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_states_its_upstream_and_conditions(name):
    about = anchorscope.recipe(name).about
    assert any(character.isdigit() for character in about.upstream)
    assert "No augmentation" in about.conditions
    assert "one image a batch" in about.conditions


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_passes_the_checks_of_a_users_recipe(name):
    assert parse_recipe(f'preset = "{name}"') == anchorscope.recipe(name)


@pytest.mark.parametrize("name", PRESETS)
def test_a_recipe_survives_a_file_and_a_link(name, tmp_path):
    recipe = anchorscope.recipe(name, {"about.title": 'mine "é"\n\x7f=', "border.margin": 0.5})
    anchorscope.save_recipe(recipe, tmp_path / "mine.toml")
    assert anchorscope.recipe(tmp_path / "mine.toml") == recipe
    assert tomllib.loads((tmp_path / "mine.toml").read_text()) == as_tables(recipe)

    base = anchorscope.recipe(FASTER)
    linked = edit(base, parse_changes(format_changes(differences(recipe, base))))
    assert as_tables(linked) == as_tables(recipe) | {"preset": FASTER}


def test_a_file_may_hold_only_its_differences(tmp_path):
    text = f'preset = "{FASTER}"\r\n[matching]\r\nhigh = 0.6\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert anchorscope.recipe(str(tmp_path / "mine.toml")) == anchorscope.recipe(
        FASTER, {"matching.high": 0.6}
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matching.high": 1.5}, "matching.high must be at most 1."),
        ({"matching.high": float("nan")}, "matching.high"),
        ({"matching.low": 0.8}, r"matching.low \(0.8\) is above matching.high"),
        ({"matching.hihg": 0.5}, "matching.hihg is not a field"),
        ({"matching.rule": "magic"}, "matching.rule"),
        ({"high": 0.5}, "names no field"),
        ({"resize.short": "big"}, "resize.short must be a whole number, not text."),
        ({"resize.short": 1400}, "resize.short .* is above resize.long"),
        ({"shapes.ratios": [[0]]}, r"shapes.ratios\[0\]\[0\]"),
        ({"shapes.sizes": [[32], [64]]}, "shapes.sizes has 2 entries, but levels.strides has 5"),
        ({"shapes.sizes": [[0.5]]}, "shapes: .* no area"),
        ({"levels.strides": []}, "levels.strides"),
        ({"levels.strides": [8, 4, 16, 32, 64]}, "levels.strides must run from the finest"),
        (
            {"levels.strides": [1] * 5},
            "16,128,000 anchors .* limit is 4,000,000. Raise levels.strides",
        ),
        ({"loader.steps": ["scale"]}, "loader.steps"),
        ({"resize.letterbox": "centred"}, "resize.letterbox"),
    ],
)
def test_nonsense_names_its_field(changes, message):
    with pytest.raises(RecipeError, match=message):
        anchorscope.recipe(FASTER, changes)


def test_a_letterbox_with_one_side_changed_is_refused():
    with pytest.raises(RecipeError, match="must be equal"):
        anchorscope.recipe("yolov5", {"resize.long": 1280})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"[resize]", "is missing"),
        (b"[matching\n", "not valid TOML.*line 1"),
        (b'preset = "faster"', "no preset 'faster'"),
        (b"\xff\xfe", "not UTF-8"),
        (b"a = " + b"[" * 50_000, "not valid TOML"),
        (b" " * (2 << 20), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(RecipeError, match=f"mine.toml: .*{message}"):
        anchorscope.recipe(tmp_path / "mine.toml")


def test_what_a_config_could_not_carry_over_is_a_warning(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "MODEL:\n  META_ARCHITECTURE: GeneralizedRCNN\nINPUT:\n  MOSAIC: true\n"
    )
    with pytest.warns(anchorscope.UnhonouredWarning) as caught:
        anchorscope.recipe(tmp_path / "config.yaml")
    assert any("MOSAIC" in str(each.message) for each in caught)


PARTS = ["resize", "levels", "shapes", "matching", "iou", "border", "sampler", "coder"]


@given(
    st.sampled_from(PRESETS),
    st.dictionaries(st.sampled_from(PARTS), st.sampled_from(PRESETS), max_size=3),
)
def test_parts_of_different_presets_compose_or_are_refused(base, borrowed):
    changes = {
        f"{part}.{field}": value
        for part, name in borrowed.items()
        for field, value in as_tables(anchorscope.recipe(name))[part].items()
    }
    try:
        result = assign(base, [10, 20, 90, 60], [200, 100, 3, 3], size=(320, 240), changes=changes)
    except RecipeError as error:
        refusal = str(error)
    else:
        assert [a for a, _ in result.positives if result.labels[a] != 1] == []
        assert result.targets is None or len(result.targets) == len(result.positives)
        assert (result.sample() == 1).sum() <= (result.labels == 1).sum()
        assert all(result.explain(name, fixes=False).text.endswith(".") for name in "01")
        return
    assert any(part in refusal for part in PARTS)
