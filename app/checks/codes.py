"""The code of each kind of finding, so that a filter can tell an absent kind from a misspelling."""

_CODES = """
    bad-class-names bad-companion bad-file-name bad-line bad-record box-differs-from-mask
    box-outside-image boxes-look-like-corners boxes-look-normalised category-ids-differ
    class-count-differs classes-differ corrupt-image doubtful-score duplicate-image
    duplicate-object empty-box empty-mask empty-split extra-class-names faulty-mask
    images-not-found invalid-box invalid-keypoints invalid-mask invalid-skeleton joined-lines
    keypoint-names-differ keypoints-disagree label-without-image leaked-image leaked-split
    linked-images misnamed-annotations misnamed-labels misplaced-image missing-caption
    missing-file-name missing-files missing-image missing-image-id missing-labels missing-names
    missing-size mixed-id-types near-duplicate-image negative-box object-with-two-labels
    out-of-range pixel-values repeated-annotation-file repeated-category-id
    repeated-category-name repeated-image-id repeated-object-id repeated-segments rotated-image
    skipped-by-ultralytics skipped-by-yolov5 stale-path stray-images undeclared-keypoints
    unjoined-captions unjoined-keypoints unknown-category unknown-image unknown-label
    unlisted-labels unlisted-split unread-arrays unread-boxes unread-labels unreadable-file
    unused-category wrong-file-name wrong-keypoint-count wrong-size zero-area
"""
CODES = frozenset(_CODES.split())
