"""The review queue, through its routes. `with_faults` has one fault of each kind."""

import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.edits.plans import Plan
from anchorscope.errors import SavedError
from anchorscope.saved import database
from anchorscope.saved.transfer import export_saved, import_into, import_saved
from anchorscope.web.application import create_app
from tests.label_faults import BOX, with_faults
from tests.samples import write_mnist

pytestmark = pytest.mark.usefixtures("own_home")
ISSUES = "label_issue=any"
KINDS = ["bad-box", "missing-label", "spurious-label", "wrong-class"]


class Visitor:
    """Someone with one of the links to a server that has just started."""

    def __init__(self, data, link="write", name="Ann", query=ISSUES, app=None):
        self.data, self.query = data, query
        self.app = app or create_app([data], host="0.0.0.0")
        token = getattr(self.app.state, f"{link}_token")
        headers = {"authorization": f"Bearer {token}", "anchorscope-author": name}
        base = f"http://box/api/datasets/{data.name}/"
        self.client = TestClient(self.app, base, headers=headers, client=("192.0.2.1", 1))

    def colleague(self, link, name):
        return Visitor(self.data, link, name, self.query, self.app)

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(f"{path}?{self.query}", json=body).raise_for_status().json()

    @property
    def queue(self):
        return self.get(f"review?{self.query}")

    @property
    def questions(self):
        return [card["question"] for card in self.queue["cards"]]

    @property
    def by_kind(self):
        return {question["kind"]: question for question in self.questions}

    def answer(self, question, choice, **more):
        return self.post("review/decisions", question=question, choice=choice, **more)

    def listed(self, which):
        return self.get(f"review/decisions?which={which}")

    @property
    def suspects(self):
        return sorted(own["kind"] for own in self.get("findings/suspects")["suspects"])


@pytest.fixture
def data(tmp_path):
    (tmp_path / "farm").mkdir()
    return with_faults(tmp_path / "farm")


@pytest.fixture
def ann(data):
    return Visitor(data)


def first_labels(data):
    """The edited categories and boxes of the four images that have the faults."""
    edited = anchorscope.open(data.workspace.source.path, edited=True).where("id=0,1,2,3")
    return [(own["item_id"], own["category"], own["bbox"]) for own in edited.objects.to_pylist()]


CORRECT = [("0", "cow", BOX), ("1", "horse", BOX), ("2", "cow", BOX), ("3", "horse", BOX)]


def test_accepting_corrects_each_kind_and_undoing_gives_the_source_back(ann, data):
    source = first_labels(data)
    answers = {own["kind"]: ann.answer(own, "accept") for own in ann.questions}
    assert {kind: own["summary"] for kind, own in answers.items()} == {
        "wrong-class": "Relabel horse as cow.",
        "missing-label": "Add this box as horse.",
        "bad-box": "Take the model’s box for this cow.",
        "spurious-label": "Remove this cow.",
    }
    assert first_labels(data) == CORRECT
    assert (ann.queue["left"], ann.queue["changed"], ann.suspects) == (0, 4, [])
    assert {own["author"] for own in ann.get("edits")["edits"]} == {"Ann"}
    assert len(anchorscope.label_issues(data)) == 4  # the source still has them

    assert ann.post("review/withdraw", ids=[own["id"] for own in answers.values()]) == 4
    assert first_labels(data) == source
    assert sorted(ann.by_kind) == KINDS


def test_another_class_settles_a_suspect_until_its_edit_is_undone(ann, data):
    ann.answer(ann.by_kind["wrong-class"], "relabel", category="zebra")
    ann.answer(ann.by_kind["missing-label"], "relabel", category="cow")
    assert first_labels(data)[:2] == [("0", "zebra", BOX), ("1", "cow", BOX)]
    assert "0" not in [own["item"] for own in ann.questions]
    assert "1" not in [own["item"] for own in ann.questions]
    for _ in range(2):
        ann.post("edits/undo")
    assert (sorted(ann.by_kind), ann.queue["changed"]) == (KINDS, 0)


def test_a_rejection_outlasts_a_restart_and_new_ids_and_can_be_brought_back(ann, data, tmp_path):
    assert ann.get(f"selection?{ISSUES}")["items"] == 4
    for kind in ("wrong-class", "missing-label"):
        ann.answer(ann.by_kind[kind], "reject")
    assert ann.get(f"selection?{ISSUES}")["items"] == 2
    assert ann.get("edits/status")["count"] == 0

    file, run = tmp_path / "farm/labels.json", tmp_path / "farm/run.json"
    document, guesses = json.loads(file.read_text()), json.loads(run.read_text())
    for own in document["annotations"]:
        own["id"] += 1000
    for own in guesses:  # as another model would draw them
        own["bbox"][0] += 1
    file.write_text(json.dumps(document))
    run.write_text(json.dumps(guesses))
    again = Visitor(anchorscope.open(file, predictions=run))
    assert again.suspects == sorted(again.by_kind) == ["bad-box", "spurious-label"]
    assert len(anchorscope.label_issues(again.data)) == 2
    rejected = again.listed("rejected")
    assert [(own["author"], own["card"]["evidence"]) for own in rejected["decisions"]] == [
        ("Ann", "Do not add this box as horse."),
        ("Ann", "Keep horse, not cow."),
    ]
    again.post("review/withdraw", ids=rejected["ids"])
    assert again.suspects == KINDS


def test_a_skip_is_only_ones_own(ann):
    first, *rest = ann.questions
    skip = ann.answer(first, "skip")
    assert (ann.questions, ann.queue["skipped"], ann.suspects) == (rest, [skip["id"]], KINDS)
    bea = ann.colleague("review", "Bea")
    assert bea.questions == [first, *rest]
    bea.answer(first, "reject")
    assert ann.queue["skipped"] == []


def test_a_reviewer_proposes_and_the_owner_applies(ann, data):
    bea, source = ann.colleague("review", "Bea"), first_labels(data)
    ids = {own["kind"]: bea.answer(own, "accept")["id"] for own in bea.questions}
    assert first_labels(data) == source
    assert (ann.queue["left"], ann.queue["proposed"], ann.suspects) == (0, 4, KINDS)
    [flag] = ann.get("flags?item=1")
    assert (flag["label"], flag["box"]) == ("proposed", BOX)
    assert [(own["author"], own["text"]) for own in flag["notes"]] == [
        ("Bea", "Add this box as horse.")
    ]

    chosen = {"ids": [ids["missing-label"]]}
    assert bea.client.post("review/apply", json=chosen).status_code == 403
    cy = ann.colleague("review", "Cy")
    assert cy.client.post("review/withdraw", json=chosen).status_code == 403
    assert ann.post("review/apply", **chosen) == 1
    assert ann.post("review/apply", **chosen) == 0
    assert bea.client.post("review/withdraw", json=chosen).status_code == 400
    assert ann.post("review/apply", ids=ann.listed("proposed")["ids"]) == 3
    assert first_labels(data) == CORRECT
    assert ann.get("edits")["edits"][0]["summary"] == "Make 3 changes, as Bea proposed"
    assert ann.get("selection?flag=proposed")["items"] == 0

    ann.post("edits/undo")
    assert ann.listed("proposed")["total"] == 3
    ann.post("review/withdraw", ids=[ids["bad-box"]])
    assert list(ann.by_kind) == ["bad-box"]


def test_two_people_get_different_cases_and_one_answer_counts(coco):
    ann = Visitor(coco.open(), query="mode=objects")
    bea, questions = ann.colleague("write", "Bea"), ann.questions
    assert ann.post("review/turns", questions=questions) == ["yours"] * 6
    assert bea.post("review/turns", questions=questions) == ["held"] * 4 + ["yours"] * 2
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(
            lambda who: who.answer(questions[0], "relabel", category=f"by {id(who)}"), (ann, bea)
        )
        late, made = sorted(answers, key=lambda own: bool(own["id"]))
    assert late["summary"].endswith(f" was first: {made['summary']}")
    assert ann.get("edits/status")["count"] == 1
    assert ann.post("review/turns", questions=questions) == [
        "decided",
        *["yours"] * 3,
        "held",
        "held",
    ]


def test_an_answer_never_lands_on_what_has_changed_meanwhile(ann):
    questions = ann.by_kind
    ann.client.post("edits", json={"action": "relabel", "objects": ["0"], "category": "fox"})
    ann.client.post("edits", json={"action": "remove", "items": ["2"]})
    assert [ann.answer(questions[kind], "accept") for kind in ("wrong-class", "bad-box")] == [
        {"id": None, "summary": "That one has been relabelled as fox meanwhile."},
        {"id": None, "summary": "That one has been removed meanwhile."},
    ]


def test_a_decision_whose_edit_was_not_saved_does_not_stand(ann, monkeypatch):
    def fail(*_):
        raise SavedError("The disk is full.")

    monkeypatch.setattr(Plan, "save", fail)
    answer = {"question": ann.questions[0], "choice": "accept"}
    assert ann.client.post(f"review/decisions?{ISSUES}", json=answer).is_error
    assert (ann.queue["left"], ann.queue["changed"]) == (4, 0)


def test_a_plain_filter_keeps_its_own_place(coco):
    ann = Visitor(coco.open(), query="mode=objects&category=dog,car")
    questions = ann.questions
    assert [(own["object"], own["kind"]) for own in questions] == [
        (number, "plain") for number in ("11", "21", "22", "31")
    ]
    ann.answer(questions[0], "reject")
    ann.answer(questions[1], "remove")
    assert ann.answer(questions[2], "relabel", category="car")["summary"] == "Keep this car."
    assert Visitor(ann.data, query=ann.query).questions == questions[3:]
    assert Visitor(ann.data, query="mode=objects&category=dog").questions == questions[:1]
    assert ann.listed("rejected")["total"] == 0

    images = Visitor(ann.data, query="mode=images")
    for choice, more in (("accept", {}), ("relabel", {"category": "dog"})):
        answer = {"question": images.questions[0], "choice": choice, **more}
        assert images.client.post("review/decisions", json=answer).status_code == 400
    images.answer(images.questions[0], "remove")
    assert images.get("selection")["items"] == 3


def test_false_positives_suggest_what_would_make_them_right(data):
    ann = Visitor(data, query="mode=objects&outcome=false-positive&score=0.5")
    assert [(own["item"], own["object"], own["kind"]) for own in ann.questions] == [
        ("0", "0", "wrong-class"),
        ("1", None, "missing-label"),
        ("2", "2", "bad-box"),
        ("1", None, "missing-label"),
    ]
    for question in ann.questions:
        ann.answer(question, "accept")
    assert first_labels(data)[:3] == CORRECT[:3]  # the horse that was found twice is added once


def test_a_classifiers_mistakes(tmp_path):
    write_mnist(tmp_path / "digits")  # labelled 0, 1, 2, 0, 1, 2
    np.save(file := tmp_path / "said.npy", np.eye(3)[[0, 1, 2, 0, 1, 0]])
    ann = Visitor(anchorscope.open(tmp_path / "digits", predictions=file), query="category=2")
    right, wrong = ann.queue["cards"]
    assert (right["question"]["kind"], right["evidence"]) == (
        "plain",
        "Labelled 2; the model agrees (1.00).",
    )
    assert ann.answer(wrong["question"], "accept")["summary"] == "Relabel 2 as 0."
    assert ann.get("selection?category=0")["items"] == 3


@pytest.mark.parametrize("into_dataset", [True, False])
def test_the_export_carries_decisions(ann, data, tmp_path, monkeypatch, into_dataset):
    ann.answer(ann.by_kind["wrong-class"], "accept")
    ann.answer(ann.by_kind["bad-box"], "reject")
    ann.colleague("review", "Bea").answer(ann.by_kind["missing-label"], "accept")
    text, before = export_saved(data.workspace).decode(), ann.queue

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "elsewhere"))
    fresh = anchorscope.open(tmp_path / "farm/labels.json", predictions=tmp_path / "farm/run.json")
    assert Visitor(fresh).queue["left"] == 4
    for added in ("1 edit and 3 decisions", "0 edits and 0 decisions"):
        result = (
            import_into(fresh.workspace, text, "f") if into_dataset else import_saved(text, "f")
        )
        assert added in result.summary
    assert Visitor(fresh).queue == before


def test_a_database_without_decisions_takes_them_and_keeps_its_edits(ann, data):
    ann.client.post("edits", json={"action": "remove", "objects": ["99"]})
    with closing(sqlite3.connect(database.database_path())) as file, file:
        file.executescript("DROP TABLE decisions; PRAGMA user_version = 4")
    later = Visitor(data)
    later.answer(later.by_kind["bad-box"], "reject")
    assert later.suspects == ["missing-label", "wrong-class"]


@pytest.mark.parametrize("seed", range(3))
def test_any_answers_and_their_withdrawal_give_the_queue_back(coco, seed):
    chance, ann = random.Random(seed), Visitor(coco.open(), query="mode=objects")
    before, people = ann.queue, [ann, ann.colleague("review", "Bea")]
    choices = ["reject", "relabel", "remove", "skip"]
    ids = [
        chance.choice(people).answer(question, chance.choice(choices), category="fox")["id"]
        for question in ann.questions
    ]
    for each in chance.sample(ids, len(ids)):
        assert ann.post("review/withdraw", ids=[each]) == 1
    assert ann.queue == before
    assert ann.get("selection?flag=*")["items"] == 0
