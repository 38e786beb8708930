"""The verdicts and their causes."""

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
    CROWD = "crowd"
    DISCARDED_BOX = "discarded-box"
    SKIPPED_IMAGE = "skipped-image"


# The audit holds each verdict and cause as its index in these lists.
VERDICTS, CAUSES = list(Verdict), list(Cause)
MATCHED, RESCUED, OUTBID, UNREACHABLE, DROPPED = range(len(VERDICTS))
NO_CAUSE = -1
