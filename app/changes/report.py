"""A diff in words and counts, for the command and for the screen."""

from dataclasses import dataclass

import numpy as np

from ..core.splits import Rows
from ..words import counted
from .comparison import CategoryChange, Diff, Kind

_JSON_KEYS = {"image-added": "images_added", "image-removed": "images_removed"}
_VERBS = {"image-added": "added", "image-removed": "removed", "split-changed": "changed split"}


@dataclass(frozen=True)
class Group:
    name: str  # such as `dog`, `dog → cat` or `train → val`
    count: int


@dataclass(frozen=True)
class KindCount:
    kind: Kind
    count: int
    noun: str
    verb: str
    groups: list[Group]  # the largest first


@dataclass(frozen=True)
class Report:
    answer: str
    context: str
    kinds: list[KindCount]  # those that occur
    categories: list[CategoryChange]
    notes: list[str]


def as_crowd(name: str) -> str:
    return f"{name} (crowd)"


def grouped(diff: Diff, kind: Kind) -> tuple[list[str], Rows]:
    """Return the names of a kind's groups, and the group of each of its changes."""
    changes, indexes = diff.changes[kind], (diff.old.index, diff.new.index)
    if kind == "split-changed" or (kind in _JSON_KEYS and indexes[1].has_objects):
        (before, after), names = diff.splits(changes), [each.split_names for each in indexes]
    else:
        (before, after), names = diff.labels(changes), [each.category_names for each in indexes]
    old, new = ([*each, "no label"] for each in names)
    if kind == "relabelled" and indexes[1].has_objects:  # a crowd is a label of its own
        before = before + indexes[0].crowd[changes.old_objects] * len(old)
        after = after + indexes[1].crowd[changes.new_objects] * len(new)
        old, new = ([*each, *map(as_crowd, each)] for each in (old, new))
    if kind == "moved":
        before = np.zeros_like(before)
    codes, groups = np.unique(before % len(old) * len(new) + after % len(new), return_inverse=True)
    pattern = "{0} → {1}" if kind in ("relabelled", "split-changed") else "{1}"
    pattern = "{0}" if kind.endswith("removed") else pattern
    return [pattern.format(old[code // len(new)], new[code % len(new)]) for code in codes], groups


def report_of(diff: Diff) -> Report:
    subject = "object" if diff.new.index.has_objects else "image"
    kinds = []
    for kind, changes in diff.changes.items():
        if changes.size:
            names, groups = grouped(diff, kind)
            listed = sorted(map(Group, names, np.bincount(groups).tolist()), key=lambda g: -g.count)
            noun = "image" if kind in _VERBS else subject
            kinds.append(KindCount(kind, changes.size, noun, _VERBS.get(kind, kind), listed))
    verb = "is" if diff.paired_images == 1 else "are"
    kept = counted(diff.unchanged, "object" if subject == "object" else "label")
    both = f"{counted(diff.paired_images, 'image')} {verb} in both versions"
    context = f"{both}, with {kept} unchanged." if diff.unchanged else f"{both}."
    if not diff.paired_images and kinds:
        context = "No image is in both versions, by name or by content."
    return Report(_answer(kinds, diff.categories), context, kinds, diff.categories, diff.notes)


def _answer(kinds: list[KindCount], categories: list[CategoryChange]) -> str:
    """As in `3 objects added and 1 moved; 2 images removed`."""
    clauses = []
    for noun in ("object", "image"):
        if own := [each for each in kinds if each.noun == noun]:
            parts = [f"{counted(own[0].count, noun)} {own[0].verb}"]
            parts += [f"{each.count:,} {each.verb}" for each in own[1:]]
            clauses.append(" and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])))
    if categories and not clauses:
        clauses.append(f"{counted(len(categories), 'unused category')} changed")
    return "; ".join(clauses) or "Nothing changed"


def as_json(diff: Diff) -> dict[str, object]:
    """What `diff --json` prints."""
    report = report_of(diff)
    keys = {kind: _JSON_KEYS.get(kind, kind.replace("-", "_")) for kind in diff.changes}
    return {
        **{keys[kind]: changes.size for kind, changes in diff.changes.items()},
        "unchanged": diff.unchanged,
        "images_in_both": diff.paired_images,
        "groups": {keys[own.kind]: {g.name: g.count for g in own.groups} for own in report.kinds},
        "categories": report.categories,
        "notes": report.notes,
    }
