import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.distance import cdist

import anchorscope
from anchorscope import DatasetError, ModelError, QueryError
from anchorscope.cli import main
from anchorscope.exports.commands import commands_for
from anchorscope.similarity import descriptor, projection
from anchorscope.similarity import neighbours as searching
from anchorscope.similarity.embeddings import embeddings
from anchorscope.similarity.fields import inside
from anchorscope.similarity.neighbours import neighbours
from tests.samples import ids


def clusters(count, width=16):
    random = np.random.default_rng(count)
    return 3 * random.normal(size=(5, width))[np.arange(count) % 5] + random.normal(
        size=(count, width)
    )


def with_vectors(folder, vectors):
    count, file = len(vectors), folder / f"tiny-{len(vectors)}.npz"
    np.savez(file, x_train=np.zeros((count, 8, 8), np.uint8), y_train=np.arange(count) % 5)
    return anchorscope.open(file, embeddings=vectors)


def nearest_by_scipy(vectors, count):
    distances = cdist(vectors, vectors, "cosine")
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances)[:, :count], 1 - np.sort(distances)[:, :count]


def purity(places, labels):
    return (labels[KDTree(places).query(places, 11)[1][:, 1:]] == labels[:, None]).mean()


def test_neighbours_agree_with_scipy_everywhere(tmp_path):
    data = with_vectors(tmp_path, vectors := clusters(300))
    rows, cosines = nearest_by_scipy(vectors, 20)
    names = np.array(ids(data.items))
    np.testing.assert_allclose(neighbours(data.workspace, "image").similarities, cosines, atol=1e-5)
    table = anchorscope.neighbours(data, names[7], 20)
    assert ids(table) == names[rows[7]].tolist()
    np.testing.assert_allclose(table["similarity"], cosines[7], atol=1e-5)
    listed = ids(data.where(f"like={names[7]}&sort=-similarity").items)
    assert listed[:21] == [names[7], *ids(table)]
    least = np.argsort(cosines[:, :10].mean(1))[:5]
    assert ids(data.where("sort=typicality").items)[:5] == names[least].tolist()
    others = anchorscope.neighbours(data.where("category=3"), names[7], 999)
    assert others["category"].to_pylist() == ["3"] * 60


@pytest.fixture
def by_cells(monkeypatch):
    monkeypatch.setattr(searching, "EXACT_UP_TO", 100)
    monkeypatch.setattr(searching, "_AROUND", 100)


def test_the_search_by_cells_finds_nearly_all_neighbours(tmp_path, by_cells, monkeypatch):
    monkeypatch.setattr(searching, "_AROUND", 300)
    vectors = clusters(2000, 8)
    vectors[5] = np.nan
    found = neighbours(with_vectors(tmp_path, vectors).workspace, "image").rows
    rows, _ = nearest_by_scipy(vectors, 10)
    hits = (rows[:, :, None] == found[:, None]).any(2)
    assert np.delete(hits, 5, 0).mean() > 0.97
    assert found[5].tolist() == [-1] * 20
    assert 5 not in found
    (tmp_path / "again").mkdir()
    again = neighbours(with_vectors(tmp_path / "again", vectors).workspace, "image").rows
    np.testing.assert_array_equal(again, found)


@pytest.mark.parametrize("copies", [3, 50])
def test_the_search_by_cells_finds_every_copy(tmp_path, by_cells, copies):
    vectors = np.tile(clusters(60), (copies, 1))
    found = neighbours(with_vectors(tmp_path, vectors).workspace, "image")
    np.testing.assert_allclose(found.similarities, nearest_by_scipy(vectors, 20)[1], atol=1e-5)
    assert all(len({row, *own}) == 21 for row, own in enumerate(found.rows))


def test_the_search_by_cells_tells_the_frames_of_a_video_apart(tmp_path, by_cells):
    random = np.random.default_rng(0)
    clips = random.normal(size=(20, 1, 200)) + random.normal(0, 0.05, (20, 60, 200))
    vectors = np.vstack([*clips, np.ones((500, 200)), random.normal(size=(5, 200))])
    found = neighbours(with_vectors(tmp_path, vectors).workspace, "image").similarities
    np.testing.assert_allclose(found[:-5], nearest_by_scipy(vectors, 20)[1][:-5], atol=1e-5)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("count", [1, 2, 3, 450])
@pytest.mark.parametrize("value", [0, 1, 1e30])
def test_few_or_equal_vectors_have_a_map(tmp_path, by_cells, count, value):
    places = anchorscope.project(with_vectors(tmp_path, np.full((count, 4), value)))
    assert places.shape == (count, 2)
    assert ((places >= 0) & (places <= 1000)).all()


def test_the_map_keeps_clusters_and_is_cached_and_repeatable(tmp_path, own_home, monkeypatch):
    data = with_vectors(tmp_path, vectors := clusters(400))
    places = anchorscope.project(data)
    assert purity(places, np.arange(400) % 5) > 0.99
    np.testing.assert_array_equal(anchorscope.project(data.where("category=2")), places[2::5])
    shutil.rmtree(own_home / "cache" / "embeddings")
    again = anchorscope.open(data.source.path, embeddings=vectors)
    np.testing.assert_array_equal(anchorscope.project(again), places)
    monkeypatch.delattr(projection, "_lay_out")
    np.testing.assert_array_equal(anchorscope.project(pickle.loads(pickle.dumps(data))), places)


@given(st.integers(0, 999))
def test_a_convex_lasso_agrees_with_qhull(seed):
    random = np.random.default_rng(seed)
    angles = np.sort(random.uniform(0, 2 * np.pi, 7))[:: random.choice([1, -1])]
    corners = 500 + 400 * np.column_stack([np.cos(angles), np.sin(angles)])
    places = random.uniform(0, 1000, (200, 2))
    expected = Delaunay(corners).find_simplex(places) >= 0
    np.testing.assert_array_equal(inside(places, corners.ravel()), expected)


def test_a_lasso_is_a_filter(scenes):
    x, y = anchorscope.project(scenes, objects=True).T
    corner = "-1 -1 1001 -1 1001 500 500 500 500 1001 -1 1001"  # all but the lower right
    expected = np.array(ids(scenes.objects))[(x > 500) & (y > 500)].tolist()
    assert ids(scenes.where(f"object_lasso!={corner}").objects) == expected != []
    assert str(anchorscope.Query.parse("lasso=0+0+1.5+0+0+2")) == "lasso=0 0 1.5 0 0 2"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("lasso=1 2 3 4", "3 to 200 corners"),
        ("lasso=1 2 3 4 5 nan", "3 to 200 corners"),
        ("sort=-similarity", "needs one example"),
    ],
)
def test_bad_queries(scenes, query, words):
    with pytest.raises(QueryError, match=words):
        scenes.where(query)


def test_a_copy_in_another_split_is_nearest_and_a_missing_image_has_no_place(demo, tmp_path):
    root = shutil.copytree(demo / "demo-scenes", tmp_path / "scenes")
    data = anchorscope.open(root)
    first, gone, last = (data.workspace.pixel_source.file(row).path for row in (0, 1, 59))
    assert not np.isnan(anchorscope.project(data)).any()
    shutil.copy(first, last)
    shutil.move(gone, tmp_path)
    data = anchorscope.open(root)
    names = ids(data.items)
    assert ids(anchorscope.neighbours(data, names[0], 1)) == [names[59]]
    assert np.flatnonzero(np.isnan(anchorscope.project(data)[:, 0])).tolist() == [1]
    with pytest.raises(QueryError, match="has no embedding"):
        anchorscope.neighbours(data, names[1])


def test_abandoned_work_goes_on_where_it_stopped(demo, own_home):
    workspace, reported = anchorscope.open(demo / "demo-scenes").workspace, []

    def leave(step, done):
        if step.startswith("embedding"):
            reported.append(done)
            if len(reported) == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embeddings(workspace, "image", leave)
    resumed = np.array(embeddings(workspace, "image", leave).vectors)
    assert reported == [rows / 60 for rows in (*range(8, 60, 8), 60)]
    shutil.rmtree(own_home / "cache" / "embeddings")
    fresh = embeddings(anchorscope.open(demo / "demo-scenes").workspace, "image")
    np.testing.assert_array_equal(resumed, fresh.vectors)


@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (32, 32, 3)])
def test_the_descriptor_takes_any_size(shape):
    assert np.isfinite(descriptor.describe(np.full((2, *shape), 9, np.uint8))).all()


def test_own_vectors_are_joined_by_name_or_by_count(scenes, tmp_path):
    def known(given, level="image"):
        workspace = anchorscope.open(scenes.source.path, embeddings=given).workspace
        return np.flatnonzero(embeddings(workspace, level).known).tolist()

    names = np.array(ids(scenes.items))[[9, 2]]
    np.savez(tmp_path / "named.npz", image_id=names, features=np.eye(2))
    assert known(tmp_path / "named.npz") == [2, 9]
    assert known(clusters(12)) == list(scenes.where("split=val").selection.items)
    vectors = clusters(716)
    vectors[3:] = np.nan
    assert known([vectors, clusters(60)], "object") == [0, 1, 2]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (np.ones((61, 4)), "61 rows, but the dataset has 60 images and 716 objects"),
        (np.ones(60), r"shape \(60,\)"),
        ({"image_id": ["nobody"], "embeddings": [[1, 2]]}, "no image has the image_id 'nobody'"),
        ([np.ones((60, 4))] * 2, "at most one"),
        ("clip", "no such embeddings"),
        (__file__, "cannot be read"),
    ],
)
def test_bad_embeddings(scenes, given, words):
    with pytest.raises(DatasetError, match=words):
        anchorscope.open(scenes.source.path, embeddings=given)


def test_the_command_line(scenes, tmp_path, capsys):
    np.save(file := tmp_path / "v.npy", np.eye(2)[np.arange(60) % 4 // 3])  # 15 alike, and 45
    where = f"like={ids(scenes.items)[3]}&similarity=0.5.."
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(scenes.source.path), "--embeddings", str(file), "--where", where])
    assert "15" in capsys.readouterr().out.split()
    workspace = anchorscope.open(scenes.source.path, embeddings=file).workspace
    assert "--embeddings" in commands_for(workspace, [("sort", "typicality")]).shell


def test_other_weights_are_refused(scenes, tmp_path):
    pytest.importorskip("safetensors")
    (tmp_path / "model.safetensors").write_bytes(b"nothing")
    with pytest.raises(ModelError, match="not the weights of DINOv2"):
        anchorscope.open(scenes.source.path, embeddings=tmp_path)


def test_the_map_of_mnist(shared):
    data = anchorscope.open(shared / "mnist")
    assert purity(anchorscope.project(data), data.index.item_categories) > 0.93


@pytest.mark.exhaustive
def test_dinov2_sees_the_classes_of_cifar(shared):
    """This downloads the model. The built-in descriptor gets under 0.4."""
    data = anchorscope.open(shared / "cifar10", embeddings="dinov2-small")
    labels, rows = data.index.item_categories, neighbours(data.workspace, "image").rows
    assert (labels[rows[:, :10]] == labels[:, None]).mean() > 0.8
