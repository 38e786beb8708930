import json

import pytest

from tests.mirror import hosting


@pytest.fixture
def host(tmp_path):
    with hosting(tmp_path) as host:
        yield host


def test_get_prints_only_the_folder_and_the_name_then_works_as_a_path(run, host, tmp_path):
    status, out, err = run("get", "CIFAR-10", "--mirror", f"{host.url}/second/cifar10")
    assert (status, out) == (0, f"{tmp_path / 'home' / 'cache' / 'datasets' / 'cifar10'}\n")
    assert "0% downloading cifar-10-binary.tar.gz" in err
    assert [path for path, _ in host.asked] == ["/second/cifar10/cifar-10-binary.tar.gz"]
    assert json.loads(run("info", "cifar10", "--json")[1])["splits"] == {"train": 3, "test": 2}


def test_the_list_has_each_state(run, host):
    run("get", "coco-val")
    host.files = {path: content for path, content in host.files.items() if "train-images" in path}
    assert "MNIST also needs t10k-images-idx3-ubyte.gz, t10k-labels" in run("get", "mnist")[2]
    states = [each["state"] for each in json.loads(run("get", "--json")[1])]
    assert states == ["partial", "absent", "ready", "absent"]
    rows = {line.split()[0]: line for line in run("get")[1].strip().splitlines()}
    assert rows["cifar10"].split()[3:] == ["not", "downloaded"]
    assert rows["mnist"].endswith("to go")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["get", "mnsit"], "Did you mean mnist?"),
        (["get", "coco"], "Did you mean coco-val or coco-train?"),
        (["get", "imagenet"], "Choose from: mnist, cifar10"),
        (["get", "mnist"], "it answers 404"),
        (["mnist", "--no-browser"], "anchorscope get mnist"),
    ],
)
def test_a_refusal_has_status_2_and_a_remedy(run, host, words, told):
    host.files.clear()
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert told in err
