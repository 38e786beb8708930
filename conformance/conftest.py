import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHORSCOPE_HOME", str(tmp_path_factory.mktemp("home")))
        yield
