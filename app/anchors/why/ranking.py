"""How a model's outputs rank one object's candidates, and what became of each."""

from dataclasses import dataclass

import numpy as np

from ..assigners.ranking import RankingAssigner, Terms
from ..assignment import Assignment

_LISTED = 40  # candidates, beside those that are picked or positive


@dataclass(frozen=True)
class Candidate:
    """An anchor point or a query, as one object sees it."""

    rank: int  # from 1
    anchor: int  # its index in the outputs
    level: int
    box_xyxy: list[float]  # that it predicts, in input pixels
    score: float  # for the object's class
    overlap: float
    value: float  # the alignment or the cost
    picked: bool  # it is above the cut
    owner: str | None  # the ID of the object whose positive it is in the end
    target_score: float | None  # if it is this object's positive


@dataclass(frozen=True)
class Ranking:
    """An object's candidates, the best first. The three names are the assigner's own words."""

    anchor_name: str
    overlap_name: str
    value_name: str
    count: int  # of all its candidates, of which only the best are listed
    candidates: list[Candidate]


def terms_of(assignment: Assignment, number: int) -> Terms:
    """Return a kept object's terms with every anchor. There must be outputs."""
    assigner, place = assignment.recipe.matching, assignment.place_among_kept(number)
    assert isinstance(assigner, RankingAssigner)
    with np.errstate(all="ignore"):
        return assigner.terms(
            assignment.inputs, np.array([place]), np.arange(assignment.grid.count)
        )


def ranking_of(assignment: Assignment, number: int, ids: list[str]) -> Ranking | None:
    """Rank an object's candidates. It is None without outputs, and for a dropped object."""
    assigner, match = assignment.recipe.matching, assignment.match
    if (
        not isinstance(assigner, RankingAssigner)
        or not match.picked
        or number not in assignment.kept
    ):
        return None
    assert match.target_scores is not None
    assert assignment.inputs.outputs
    place, own = assignment.place_among_kept(number), assignment.owners == number
    picked = match.picked.anchors[match.picked.objects == place]
    notable = np.union1d(picked, match.anchors[own])
    anchors = np.union1d(assigner.ranked_among(assignment.inputs, place), notable)
    terms = terms_of(assignment, number)
    values = terms.values[anchors]
    anchors = anchors[np.argsort(-values if assigner.highest_wins else values, kind="stable")]
    ranks = np.flatnonzero((np.arange(len(anchors)) < _LISTED) | np.isin(anchors, notable))
    owners = dict(zip(match.anchors.tolist(), assignment.owners.tolist(), strict=True))
    targets = dict(zip(match.anchors[own].tolist(), match.target_scores[own].tolist(), strict=True))
    levels = assignment.grid.locate(anchors[ranks])[0]
    listed = [
        Candidate(
            rank=rank + 1,
            anchor=anchor,
            level=level,
            box_xyxy=assignment.inputs.outputs.boxes_xyxy[anchor].round(2).tolist(),
            score=float(terms.scores[anchor]),
            overlap=float(terms.overlaps[anchor]),
            value=float(np.nan_to_num(terms.values[anchor])),
            picked=anchor in picked,
            owner=ids[owners[anchor]] if anchor in owners else None,
            target_score=targets.get(anchor),
        )
        for rank, anchor, level in np.column_stack([ranks, anchors[ranks], levels]).tolist()
    ]
    names = assigner.names
    return Ranking(names.anchor, names.overlap, names.value, len(anchors), listed)
