"""Whatever people do, in any order: an undo gives the state before, and no note is lost."""

import json
from itertools import count

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.errors import SavedError
from anchorscope.saved import deletions, flags, transfer, views
from anchorscope.saved.listing import flags_of_item, listing
from tests.saved.saving import IMAGES, Page, edit, write_split

pytestmark = pytest.mark.usefixtures("own_home")

# Some occur inside others.
NOTES = st.sampled_from(["", "not a bicycle", "a bicycle", "a", "two\nlines", "lines"])
LABELS = st.sampled_from(["check", "poor box"])
PICK = st.integers(0, 20)
ACTIONS = st.one_of(
    st.tuples(
        st.just("flag"), st.sets(st.integers(0, 2), min_size=1), st.booleans(), LABELS, NOTES
    ),
    st.tuples(st.just("unflag"), PICK),
    st.tuples(st.just("unlabel"), LABELS),
    st.tuples(st.just("edit"), PICK, NOTES),
    st.tuples(st.just("restore"), PICK),
    st.tuples(st.just("save_view"), NOTES),
    st.tuples(st.just("edit_view"), PICK, NOTES),
    st.tuples(st.just("delete_view"), PICK),
    st.tuples(st.just("merge"), st.booleans()),
)


def entries(data):
    return [entry for item in range(IMAGES) for entry in flags_of_item(data.workspace, item)]


def shown(data):
    """Each flag and each view, with its notes."""
    own = {(e.item, e.object, e.label): {note.text for note in e.notes} for e in entries(data)}
    return own | {view.id: {view.note} - {""} for view in listing(data.workspace).views}


class Person:
    """Each action returns its undo, if it has one, and records the notes that it writes."""

    def __init__(self, data, written):
        self.data, self.written = data, written
        self.exported = transfer.export_saved(data).decode()

    def _restoring(self, deletion):
        return deletion and (lambda: deletions.undo(self.data.workspace, deletion.id))

    def flag(self, rows, on_objects, label, note):
        added = flags.add_flags(
            self.data.workspace, np.array(sorted(rows)), on_objects, label, note
        )
        for k in rows:
            self.written.add(((f"{k + 1}", f"{k + 1}" if on_objects else None, label), note))

        def undo():
            found = flags.flagged(self.data.workspace)
            flags.remove_flags(found, (found.keys >= added.first) & (found.keys <= added.last), "")

        return undo

    def unflag(self, pick):
        if own := entries(self.data):
            found = flags.flagged(self.data.workspace)
            chosen = found.shown_with(own[pick % len(own)].key)
            return self._restoring(flags.remove_flags(found, chosen, None))
        return None

    def unlabel(self, label):
        found = flags.flagged(self.data.workspace)
        if found.flags and (chosen := found.having([label])).any():
            return self._restoring(flags.remove_flags(found, chosen, label))
        return None

    def edit(self, pick, text):
        if own := [(entry, note) for entry in entries(self.data) for note in entry.notes]:
            entry, note = own[pick % len(own)]
            self.written.add(((entry.item, entry.object, entry.label), text))
            return self._restoring(flags.change_note(self.data.workspace, note.key, text))
        return None

    def restore(self, pick):
        if own := listing(self.data.workspace).deletions:
            deletions.undo(self.data.workspace, own[pick % len(own)].id)

    def save_view(self, note):
        view = views.save_view(self.data.workspace, f"view {len(self.written)}", note, "")
        self.written.add((view.id, note))
        return lambda: views.delete_view(self.data.workspace, view.id)

    def edit_view(self, pick, note):
        if own := listing(self.data.workspace).views:
            view = own[pick % len(own)]
            views.change_view(self.data.workspace, view.id, None, note, view.note)
            self.written.add((view.id, note))
            if view.note not in ("", note):
                return self._restoring(listing(self.data.workspace).deletions[0])
        return None

    def delete_view(self, pick):
        if own := listing(self.data.workspace).views:
            return self._restoring(views.delete_view(self.data.workspace, own[pick % len(own)].id))
        return None

    def merge(self, into):
        """Import the last export, which may only add, and export again."""
        before = shown(self.data)
        for _ in range(2):
            if into:
                result = transfer.import_into(self.data.workspace, self.exported, "file")
            else:
                result = transfer.import_saved(self.exported, "file")
        after = shown(self.data)
        assert (result.views, result.flags, result.problems) == (0, 0, [])
        assert all(notes <= after[key] for key, notes in before.items())
        for flag in json.loads(self.exported)["flags"]:
            assert flag["note"] in after[flag["item"], flag["object"], flag["label"]] | {""}
        self.exported = transfer.export_saved(self.data).decode()


@pytest.fixture
def two_people(tmp_path, monkeypatch):
    """Each call gives two servers of one dataset, with two flags and a view to act on."""
    folder, numbers = write_split(tmp_path / "train", 1, with_images=False), count()
    servers = [anchorscope.open(folder) for _ in range(2)]

    def begin():
        monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / f"home {next(numbers)}"))
        written = set()
        people = [Person(data, written) for data in servers]
        people[0].flag({0, 1}, False, "check", "not a bicycle")
        people[1].save_view("first")
        return people, written

    return begin


STEPS = st.lists(st.tuples(st.integers(0, 1), ACTIONS), min_size=5, max_size=12)
QUICK = settings(max_examples=15, phases=[Phase.generate])  # shrinking would take minutes


@QUICK
@given(steps=STEPS)
def test_an_action_and_its_undo_leave_all_as_it_was(two_people, steps):
    people, _ = two_people()
    for who, (action, *arguments) in steps:
        act, watcher = getattr(people[who], action), people[1 - who].data
        before = shown(watcher)
        if undo := act(*arguments):
            undo()
            assert shown(watcher) == before
            act(*arguments)


@QUICK
@given(steps=STEPS)
def test_every_note_is_shown_or_can_be_restored(two_people, steps):
    people, written = two_people()
    for who, (action, *arguments) in steps:
        getattr(people[who], action)(*arguments)
    data, seen = people[0].data, set()
    for _ in range(3 * len(steps)):
        seen |= {(key, note) for key, notes in shown(data).items() for note in notes}
        if not (hidden := listing(data.workspace).deletions):
            break
        deletions.undo(data.workspace, hidden[-1].id)
    assert {(key, note) for key, note in written if note} <= seen


@pytest.fixture
def page(tmp_path):
    return Page(write_split(tmp_path / "train", 1, with_images=False))


def test_a_note_inside_another_is_kept_and_the_same_one_is_shown_once(page):
    for note in ("not a bicycle", "a bicycle", "", "a bicycle"):
        page.flag(note, item=1)
    assert page.notes == {("1", None): "not a bicycle\na bicycle"}
    [flag] = page.call("GET", "flags", item=1)
    assert page.call("DELETE", "flags", key=flag["key"])["what"] == "1 flag"
    assert page.notes == {}


def test_undoing_a_bulk_flag_keeps_what_others_did_since(page):
    added = page.call("POST", "flags/selection", {"label": "check", "note": "bulk"})
    page.flag("", item=1)
    page.call("PATCH", "flags", {"note": "edited"}, key=added["first"] + 1)
    page.call("DELETE", "flags", key=added["first"], last=added["last"])
    assert page.notes == {("1", None): "", ("2", None): "edited"}


def test_two_people_who_edit_one_note_keep_both_edits(page):
    key = page.flag("first", item=1)["first"]
    view = page.call("POST", "views", {"name": "a", "view": "", "note": "first"})["id"]
    for note in ("mine", "yours"):
        page.call("PATCH", "flags", {"note": note}, key=key)
        page.call("PATCH", f"views/{view}", {"note": note, "seen_note": "first"})
    assert page.notes == {("1", None): "mine\nyours"}
    assert page.saved["views"][0]["note"] == "mine\nyours"


def test_removing_a_flag_spares_a_note_that_came_meanwhile(page, tmp_path):
    data = anchorscope.open(tmp_path / "train")
    page.flag("first", item=1)
    found = flags.flagged(data.workspace)
    page.flag("meanwhile", item=1)
    flags.remove_flags(found, found.having(["check"]), "check")
    assert page.notes == {("1", None): "meanwhile"}
    with pytest.raises(SavedError, match="Someone may have removed it"):
        flags.remove_flags(found, found.having(["check"]), "check")


def test_notes_from_before_and_after_a_renumbering_are_one_flag(page, tmp_path):
    page.flag("before", item=1, object=1)
    edit(tmp_path / "train", lambda document: document["annotations"][0].update(id=99))
    later = Page(tmp_path / "train")
    later.flag("after", item=1, object=99)
    assert later.notes == {("1", "99"): "before\nafter"}
    assert later.saved["labels"] == [{"label": "check", "items": 0, "objects": 1, "boxes": 0}]


def test_an_import_adds_a_colleagues_note_to_the_same_flag(page, tmp_path, monkeypatch):
    page.flag("theirs", item=1)
    content = page.client.get("saved.json").content
    for route in ("saved.json", "http://localhost/api/saved"):
        monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / str(len(route))))
        page.flag("mine", item=1)
        page.client.post(route, content=content)
        assert set(page.notes["1", None].splitlines()) == {"mine", "theirs"}
