"""No module imports itself through others. import-linter checks the layers between folders."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_there_is_no_import_circle():
    """Imports inside functions count, and so do those that are only for types."""
    graph = grimp.build_graph("anchorscope", cache_dir=None)
    assert graph.direct_import_exists(importer="anchorscope.__main__", imported="anchorscope.cli")
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail("Each of these imports the next: " + ", ".join(reversed(error.args[1])))
