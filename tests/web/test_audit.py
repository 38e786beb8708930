import json
import threading
import time

import httpx2
import pytest

import anchorscope
from anchorscope.anchors.audit import analysis
from anchorscope.web.work import NDJSON, AbandonedError
from scripts.driving import serving


@pytest.mark.parametrize(
    "recipe",
    [
        "py-faster-rcnn",
        pytest.param("torchvision-retinanet", marks=pytest.mark.exhaustive),
        pytest.param("yolov5", marks=pytest.mark.exhaustive),
    ],
)
def test_every_figure_is_the_count_that_its_filter_selects(serve, scenes, recipe):
    view = serve(scenes).get("audit", params={"recipe": recipe, "split": "train"}).json()
    train = scenes.where("split=train", recipe)

    def count(query):
        return int(train.where(query).selection.object_mask.sum())

    breakdowns = {"cause": "cause_verdicts", "category": "categories", "size": "sizes"}
    marks = [
        (f"{key}={value}", tally)
        for key, name in (breakdowns | {"best_iou": "best_iou", "positives": "positives"}).items()
        for value, tally in view[name].items()
    ]
    ranges = view["boxes"]["ranges"]
    for cell in view["boxes"]["cells"]:
        place = f"input_width={ranges[cell['column']]}&input_height={ranges[cell['row']]}"
        marks.append((place, cell["verdicts"]))
    assert len(marks) > 50
    for query, tally in [("", view["verdicts"]), *marks]:
        if query == "positives=0":
            del tally["dropped"]  # which the chart leaves out, and its marks name the verdict
        assert {v: count(f"{query}&verdict={v}") for v in tally} == tally, query

    for number, level in enumerate(view["levels"]):
        assert count(f"uses={number}") == level["objects"]
        for place, shape in enumerate(level["shapes"]):
            assert count(f"uses={number}:{place}") == shape["objects"]
    positives = anchorscope.audit(train)["positives"].to_pylist()
    assert sum(level["positives"] for level in view["levels"]) == sum(positives)


def test_browsing_takes_the_recipe_with_its_filter(serve, worked):
    client, view = serve(worked), {"verdict": "unreachable", "recipe": "mmdet-faster-rcnn"}
    assert client.get("selection", params=view).json()["objects"] == 3
    tiles = client.get("tiles", params=view | {"mode": "objects", "sort": "-best_iou"}).json()
    assert tiles[0]["title"] == "128×8 px · unreachable · aspect ratio · IoU 0.21"
    changes = {"mode": "objects", "varies": "true", "sweep": "512,800", "was": "matched"}
    [tile] = client.get("tiles", params=changes | {"versus_set": "resize.short=512"}).json()
    assert tile["title"].endswith("was matched · matched from 512, rescued from 800")
    counts = client.get("audit/counts", params=view | {"category": "dot,tile"}).json()
    assert list(counts["verdict"].values()) == [1, 1, 0, 2, 1]  # the later twin is reassigned one
    assert {cause: n for cause, n in counts["cause"].items() if n} == {"too-small": 2}


def test_a_refusal_as_a_status_or_as_the_last_line(serve, worked):
    client = serve(worked)
    plain = client.get("audit/sweep", params={"sweep": "10", "recipe": "torchvision-ssd300"})
    assert plain.status_code == 400
    lines = client.get(plain.url, headers={"Accept": NDJSON}).text.splitlines()
    assert json.loads(lines[-1]) == plain.json()
    assert client.get("audit/comparison", params={"versus": "../x.toml"}).status_code == 400


@pytest.fixture
def endless(monkeypatch):
    """An audit that ends only when it is abandoned."""
    started, abandoned = threading.Event(), threading.Event()

    def run(index, recipe, items, progress):
        started.set()
        try:
            for _ in range(3000):
                progress("auditing", 0.25)
                abandoned.wait(0.01)
        except AbandonedError:
            abandoned.set()
            raise

    monkeypatch.setattr(analysis, "run_audit", run)
    return started, abandoned


def test_long_work_shows_progress_lets_others_browse_and_stops_with_its_client(worked, endless):
    with (
        serving([worked]) as url,
        httpx2.Client(base_url=f"{url}api/datasets/worked", timeout=60, trust_env=False) as client,
    ):
        with client.stream("GET", "audit", headers={"Accept": NDJSON}) as reply:
            states = map(json.loads, reply.iter_lines())
            assert {"step": "auditing", "done": 0.25} in states
            assert client.get("selection?category=dot").json()["objects"] == 2
            assert not endless[1].is_set()
        assert endless[1].wait(15)


def test_a_filter_that_nobody_waits_for_stops_its_audit(worked, endless):
    with serving([worked]) as url:
        with pytest.raises(httpx2.ReadTimeout):
            httpx2.get(f"{url}api/datasets/worked/tiles?verdict=outbid", timeout=1, trust_env=False)
        assert endless[1].wait(15)


def test_a_request_keeps_its_body_while_its_filter_waits_for_an_audit(
    worked, own_home, monkeypatch
):
    def slowly(*arguments):
        time.sleep(0.3)
        return run_audit(*arguments)

    run_audit = analysis.run_audit
    monkeypatch.setattr(analysis, "run_audit", slowly)
    path = "api/datasets/worked/flags/selection?positives=0..&set=resize.short=801&mode=objects"
    with serving([worked]) as url:
        added = httpx2.post(url + path, json={"label": "look"}, timeout=60, trust_env=False)
    assert added.json()["flagged"] == len(worked.objects)
