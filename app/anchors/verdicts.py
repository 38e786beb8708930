"""The verdicts and their causes, and what each means on the page and in the terminal."""

from enum import StrEnum


class Verdict(StrEnum):
    """What the assigner gives a ground-truth object in training, from best to worst."""

    MATCHED = "matched"
    RESCUED = "rescued"
    OUTBID = "outbid"
    UNREACHABLE = "unreachable"
    DROPPED = "dropped"


class Cause(StrEnum):
    """Why an object is not `matched`. The last three are the causes of `dropped`."""

    TOO_SMALL = "too-small"
    TOO_LARGE = "too-large"
    BETWEEN_SIZES = "between-sizes"
    ASPECT_RATIO = "aspect-ratio"
    BETWEEN_GRID_POINTS = "between-grid-points"
    IMAGE_BORDER = "image-border"
    RIVAL = "rival"
    NO_OVERLAP = "no-overlap"
    CROWD = "crowd"
    DISCARDED_BOX = "discarded-box"
    SKIPPED_IMAGE = "skipped-image"


# The audit holds each verdict and cause as its index in these lists.
VERDICTS, CAUSES = list(Verdict), list(Cause)
MATCHED, RESCUED, OUTBID, UNREACHABLE, DROPPED = range(len(VERDICTS))
NO_CAUSE = -1


VERDICT_MEANINGS: dict[str, str] = {
    Verdict.MATCHED: (
        "In training, an anchor passes the assigner’s test. This is not a true positive"
    ),
    Verdict.RESCUED: "No anchor passes the threshold, so it gets only low-quality matches",
    Verdict.OUTBID: "It has no positive anchor, because other objects take those that it would get",
    Verdict.UNREACHABLE: "It has no positive anchor, even if it is alone in the image",
    Verdict.DROPPED: "The framework’s data loader removes it before assignment",
}
HAS_CANDIDATES = "has candidates"
CANDIDATES_MEANING = "Some anchors or queries may become its positives. The model’s outputs choose"
CAUSE_MEANINGS: dict[str, str] = {
    Cause.TOO_SMALL: "Smaller than every anchor",
    Cause.TOO_LARGE: "Larger than every anchor",
    Cause.BETWEEN_SIZES: "Its size falls between two anchor sizes",
    Cause.ASPECT_RATIO: "Too tall or too wide for every anchor ratio",
    Cause.BETWEEN_GRID_POINTS: "It would be matched if it lay on a grid point",
    Cause.IMAGE_BORDER: "The anchors that suit it cross the image’s border",
    Cause.RIVAL: "Another object holds the anchors that it would have",
    Cause.NO_OVERLAP: "No box that the model predicts at its candidates overlaps it",
    Cause.CROWD: "The loader drops crowds",
    Cause.DISCARDED_BOX: "The loader drops its box: empty, outside, repeated, difficult or misread",
    Cause.SKIPPED_IMAGE: "Training skips its whole image",
}


def result_name(value: str, candidates_only: bool) -> str:
    """Put a value of `verdict`, `training` or the like in words.

    Where the model's outputs choose among an object's candidates, "matched" would claim too much.
    """
    words = value.replace("-", " ")
    return words.replace("matched", HAS_CANDIDATES) if candidates_only else words


def result_meaning(text: str, candidates_only: bool) -> str:
    """Do as `result_name` does for the meaning of a value of `training`."""
    own = text.replace("Matched", "It has candidates").replace("matched", "with candidates")
    return own if candidates_only else text
