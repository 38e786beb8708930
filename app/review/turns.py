"""Sharing a queue. Each reviewer holds their next few cases, which the others then put off."""

import threading
import time
from collections.abc import Sequence
from typing import Literal

from ..errors import NotFoundError
from ..saved.authors import Author
from ..workspace import Workspace
from .queue import Question, answers_for

Turn = Literal["yours", "held", "decided"]
_HELD_CASES = 4
_HELD_SECONDS = 120


class _Holds:
    """They are only in memory, since to lose them costs no more than a second opinion."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_author: dict[str, tuple[float, list[Question]]] = {}


def take_turn(
    workspace: Workspace, queue: str, questions: Sequence[Question], by: Author
) -> list[Turn]:
    """Say whose turn each of a reviewer's next questions is, and hold the first of their own."""
    answers = answers_for(workspace, queue)

    def is_open(question: Question) -> bool:
        try:
            return not answers.about(question.case_in(workspace.index))
        except NotFoundError:
            return False

    still_open = set(filter(is_open, questions))
    holds = workspace.unedited.cache.get(("review holds",), lambda _: _Holds())
    with holds.lock:
        now, mine = time.monotonic(), by.key or by.name  # a reviewer's name comes later
        others = {who: own for who, own in holds.by_author.items() if who != mine and own[0] > now}
        held = {question for _, own in others.values() for question in own}
        free = [each for each in questions if each in still_open and each not in held]
        holds.by_author = others | {mine: (now + _HELD_SECONDS, free[:_HELD_CASES])}
    return [
        "decided" if each not in still_open else "held" if each in held else "yours"
        for each in questions
    ]
