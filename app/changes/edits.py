"""A dataset just before one of its edits, and just after it."""

from ..edits.history import history_of
from ..edits.replay import Applied
from ..errors import NotFoundError
from ..workspace import Workspace


def around_edit(source: Workspace, edit_id: str) -> tuple[Workspace, Workspace]:
    """Both have the earlier edits that are in force. For an undone edit, this is what Redo does."""
    history = history_of(source)
    edits, now = list(history.edits.values()), history.applied()
    if edit_id not in (ids := [each.id for each in edits]):
        raise NotFoundError(f"{source.name} has no edit {edit_id!r}. Choose one from the list.")
    *earlier, edit = edits[: ids.index(edit_id) + 1]
    earlier = [each for each in earlier if not each.undone]
    before = Applied.of(source, earlier, now.splits, now)
    after = Applied.of(source, [*earlier, edit], now.splits, before)
    plain = Workspace.of(source.source, source.index)  # runs need not follow the edits
    return before.on(plain), after.on(plain)
