import pytest

from anchorscope.cli import main


@pytest.fixture
def run(capsys):
    """Run a command in this process; return its status, stdout and stderr."""

    def run(*words):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in words])
        return stopped.value.code, *capsys.readouterr()

    return run
