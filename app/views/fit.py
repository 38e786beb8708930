"""A fit's report, with each recipe as a link."""

from dataclasses import dataclass

from ..anchors.audit.figures import Figures
from ..anchors.fit.report import CAVEAT, Candidate, Fit, GroupChange
from ..anchors.frameworks import Imported, Snippet
from ..anchors.recipe import Recipe
from ..anchors.recipes import differences
from .recipe import RecipeLink, recipe_link


@dataclass(frozen=True)
class CandidateView(Figures):
    title: str
    changes: dict[str, object]  # from the present recipe
    link: RecipeLink


@dataclass(frozen=True)
class FitView:
    improved: bool
    conclusion: str
    caveat: str
    seed: int
    fitted_pictures: int
    held_out_pictures: int
    gain: float
    margin: float
    present: CandidateView
    kmeans: CandidateView
    fitted: CandidateView
    further: list[CandidateView]
    sizes: list[GroupChange]
    losers: list[GroupChange]
    snippet: Snippet


def fit_view(fit: Fit) -> FitView:
    def view(candidate: Candidate) -> CandidateView:
        return _candidate_view(candidate, fit.present.recipe)

    return FitView(
        improved=fit.improved,
        conclusion=fit.conclusion,
        caveat=CAVEAT,
        seed=fit.seed,
        fitted_pictures=fit.fitted_pictures,
        held_out_pictures=len(fit.held_out),
        gain=fit.gain,
        margin=fit.margin,
        present=view(fit.present),
        kmeans=view(fit.kmeans),
        fitted=view(fit.fitted),
        further=list(map(view, fit.further)),
        sizes=fit.sizes,
        losers=fit.losers,
        snippet=fit.snippet,
    )


def _candidate_view(candidate: Candidate, present: Recipe) -> CandidateView:
    return CandidateView(
        **vars(candidate.figures),
        title=candidate.title,
        changes=differences(candidate.recipe, present),
        link=recipe_link(Imported(candidate.recipe, [])),
    )
