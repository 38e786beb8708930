import pytest

import anchorscope
from anchorscope.errors import AnchorscopeError


@pytest.mark.parametrize("name", ["audit", "simulate", "fit"])
def test_a_path_in_place_of_a_dataset_names_the_remedy(name):
    with pytest.raises(AnchorscopeError, match=r"type str\. Give .* anchorscope\.open\(path\)"):
        getattr(anchorscope, name)("a path")


@pytest.mark.parametrize("name", ["simulate", "fit"])
def test_a_seed_is_a_whole_number(scenes, name):
    with pytest.raises(AnchorscopeError, match=r"seed is None\. Give a whole number"):
        getattr(anchorscope, name)(scenes, seed=None)
