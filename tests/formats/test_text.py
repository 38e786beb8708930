import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorscope import DatasetError
from anchorscope.formats import text


@given(st.text(st.characters(min_codepoint=93, exclude_categories=["Cs"])), st.booleans())
def test_a_character_may_lie_across_two_pieces(tmp_path, monkeypatch, value, with_bom):
    monkeypatch.setattr(text, "_PIECE", 5)
    (file := tmp_path / "a.json").write_text(f'["{value}"]', "utf-8-sig" if with_bom else "utf-8")
    assert text.read_json(file, list[str]) == [value]


@given(st.integers(0, 12), st.sampled_from([b"\xe9", b"\xe2\x82", b"\xff"]), st.booleans())
def test_the_first_bad_byte_is_named(tmp_path, monkeypatch, euros, bad, is_last):
    monkeypatch.setattr(text, "_PIECE", 5)
    (file := tmp_path / "a.json").write_bytes(
        f'["{"€" * euros}'.encode() + bad + b'"]' * (not is_last)
    )
    with pytest.raises(DatasetError, match=f"byte {2 + 3 * euros} is not UTF-8"):
        text.read_json(file, list[str])
