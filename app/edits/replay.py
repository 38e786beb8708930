"""Carrying out a list of edits. What was worked out for the last list serves the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.index import Index
from ..core.pixel_source import EditedPixelSource
from ..core.splits import Rows
from ..storage.cache import digest
from ..storage.memory import MemoryCache
from ..workspace import Workspace
from .schema import Edit
from .state import Effect, State
from .tables import edited_index
from .targets import ELSEWHERE, find_targets

Splits = Mapping[str, int]  # for each of the dataset's stored splits, the open one, or `CONFLICT`


@dataclass(frozen=True, eq=False)
class Applied:
    """The attachment of an edited workspace: its edits in order, and what came of them."""

    edits: list[Edit]  # none is undone
    splits: Splits
    effects: dict[str, list[Effect]]  # of each step, by its edit's ID
    state: State
    index: Index
    found: dict[str, list[Rows | None]]  # each step's targets, also of edits that are now undone
    cache: MemoryCache = field(default_factory=MemoryCache)

    @classmethod
    def of(
        cls, source: Workspace, edits: list[Edit], splits: Splits, last: "Applied | None" = None
    ) -> "Applied":
        last = last if last and last.splits.items() <= splits.items() else None
        if last and any(key not in last.splits for each in last.edits for key in each.splits):
            last = last if last.splits == splits else None
        ids, found = [edit.id for edit in edits], dict(last.found) if last else {}
        if last and list(last.effects) == ids:
            return last
        if last and list(last.effects) == ids[: len(last.effects)]:
            state, effects = last.state.copy(), dict(last.effects)
        else:
            state, effects = State(source.index), {}
            last = None
        for edit in edits[len(effects) :]:
            if edit.id not in found:
                own = [splits.get(key, ELSEWHERE) for key in edit.splits]
                found[edit.id] = [
                    find_targets(source, step.targets, own) if step.targets else None
                    for step in edit.steps
                ]
            effects[edit.id] = list(map(state.apply, edit.steps, found[edit.id]))
        version = digest(source.index.version, ids)
        index = (
            edited_index(state, version, last.index if last else None) if edits else source.index
        )
        return cls(edits, splits, effects, state, index, found)

    def on(self, source: Workspace) -> Workspace:
        """Return the edited form of a workspace, with its runs and all that is attached to it."""
        if not self.edits:
            return source
        index = self.index

        def edited(own: Any, key: object) -> Any:
            if not hasattr(own, "after_edits"):
                return own
            return self.cache.get(("edited", key), lambda _: own.after_edits(index))

        run, baseline, *runs = (
            edited(own, own and (own.name, own.key, own.version))
            for own in (source.run, source.baseline, *source.runs)
        )
        return replace(
            source,
            index=index,
            pixel_source=EditedPixelSource(index, source.pixel_source),
            runs=tuple(runs),
            run=run,
            baseline=baseline,
            attachments=(*(edited(each, each) for each in source.attachments), self),
            cache=self.cache,
            original=source,
        )
