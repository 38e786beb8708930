"""What each verdict and cause means, in the same words on the page and in the terminal."""

from .assignment import Verdict
from .why.causes import Cause

VERDICT_MEANINGS: dict[str, str] = {
    Verdict.MATCHED: "Owns at least one anchor by the rule’s main test",
    Verdict.RESCUED: "Owns anchors only through the best-anchor fallback",
    Verdict.OUTBID: "Owns no anchor, but would if it were alone",
    Verdict.UNREACHABLE: "Owns no anchor, even alone",
    Verdict.DROPPED: "The framework’s loader discards it",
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
