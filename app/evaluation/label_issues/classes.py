"""Wrong classes, by a classifier's run or by the labels of the nearest neighbours."""

import numpy as np

from ...core.splits import RowMask, Rows
from ...similarity.neighbours import Neighbours
from ..classifiers.runs import ClassifierRun
from .suspects import WRONG_CLASS, Suspects, suspects_of

VOTERS = 10  # nearest neighbours
_LEAST_AGREEMENT = 0.6  # of a category's labels with their neighbours, for those to be trusted
_ROWS_AT_ONCE = 1 << 14


def by_classifier(run: ClassifierRun) -> Suspects:
    """Score each image whose top class is not its label by how unlikely the label is.

    If a wrong label is equally likely to be any class, no ranking finds more. Without
    probabilities, the score grows with how often the model is right when it says that class.
    """
    items = np.flatnonzero(run.wrong & (run.predicted >= 0))
    suggested, scores = run.predicted[items], 1 - run.label_probabilities[items]
    if (unknown := np.isnan(scores)).any():
        said = np.bincount(run.predicted[run.scored & (run.predicted >= 0)])[suggested]
        precisions = 1 - np.bincount(suggested)[suggested] / said
        scores[unknown] = (1 + precisions[unknown]) / 2
    return suspects_of(
        item=items,
        kind=WRONG_CLASS,
        score=scores,
        suggested=suggested,
        confidence=run.confidences[items],
    )


def by_neighbours(labels: Rows, near: Neighbours, items: Rows | None) -> tuple[Suspects, RowMask]:
    """Score each label by the vote of its neighbours, in which nearer ones weigh more.

    Args:
        labels: Of each image or object; -1 for none.
        items: Each object's image, or None for images.

    Returns:
        The suspects, and the rows that were judged: those of the categories that the embeddings
        tell from the others. In any other category, a neighbour's label is no evidence.
    """
    voters = np.append(labels, -1)[near.rows]
    if items is not None:  # objects of one image look alike, and share their labeller's mistakes
        voters[items[near.rows] == items[:, None]] = -1
    weights = np.where(voters >= 0, 1 / (2 + np.arange(voters.shape[1], dtype=np.float32)), 0)
    weights /= weights.sum(1, keepdims=True).clip(1e-9)
    winners, shares = np.empty(len(labels), np.int64), np.empty(len(labels))
    for start in range(0, len(labels), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        votes = np.einsum("nij,nj->ni", voters[part, :, None] == voters[part, None], weights[part])
        winners[part] = voters[part][np.arange(len(votes)), votes.argmax(1)]
        shares[part] = votes.max(1)

    voted = (labels >= 0) & (winners >= 0)
    count = labels.max(initial=0) + 2  # the last is for -1
    sizes = np.bincount(labels[voted], minlength=count)
    agreeing = np.bincount(labels[voted & (winners == labels)], minlength=count)
    wins = np.bincount(winners[voted], minlength=count)
    trusted = (agreeing >= _LEAST_AGREEMENT * np.maximum(sizes, wins)) & (sizes > VOTERS)
    judged = voted & trusted[labels] & (trusted.sum() > 1)

    rows = np.flatnonzero(judged & trusted[winners] & (winners != labels))
    own_shares = (weights[rows] * (voters[rows] == labels[rows, None])).sum(1)
    suspects = suspects_of(
        item=rows if items is None else items[rows],
        object=-1 if items is None else rows,
        kind=WRONG_CLASS,
        score=(1 - own_shares) * shares[rows] ** 0.25,
        suggested=winners[rows],
        confidence=(np.append(labels, -1)[near.rows[rows, :VOTERS]] == winners[rows, None]).sum(1),
    )
    return suspects, judged
