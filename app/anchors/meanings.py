"""What each verdict and cause means, in the same words on the page and in the terminal."""

from .audit.structs import Cause, Verdict

VERDICT_MEANINGS: dict[str, str] = {
    Verdict.MATCHED: "In training, at least one anchor passes the assigner’s test and learns it",
    Verdict.RESCUED: "No anchor passes the test, so it trains only on its best, low-quality match",
    Verdict.OUTBID: "It gets no anchor, because other objects take those that it would have",
    Verdict.UNREACHABLE: "It gets no anchor, even if it is alone in the image",
    Verdict.DROPPED: "The framework’s data loader removes it before training",
}
CAUSE_MEANINGS: dict[str, str] = {
    Cause.TOO_SMALL: "Smaller than every anchor",
    Cause.TOO_LARGE: "Larger than every anchor",
    Cause.BETWEEN_SIZES: "Its size falls between two anchor sizes",
    Cause.ASPECT_RATIO: "Too tall or too wide for every anchor ratio",
    Cause.BETWEEN_GRID_POINTS: "It would be matched if it lay on a grid point",
    Cause.IMAGE_BORDER: "The anchors that suit it cross the image’s border",
    Cause.RIVAL: "Another object holds the anchors that it would have",
    Cause.CROWD: "The loader drops crowds",
    Cause.DISCARDED_BOX: "The loader drops its box: empty, outside, repeated, difficult or misread",
    Cause.SKIPPED_IMAGE: "Training skips its whole image",
}
