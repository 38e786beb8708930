"""A recipe for the frameworks with one level: py-faster-rcnn and fei-cocoapi.

fei-cocoapi is a Haskell library that loads COCO, with RPN targets, for training on MXNet.
"""

from .draft import Draft, Snippet, show, show_float


def write_py_faster_rcnn(draft: Draft) -> Snippet:
    stride, sizes, ratios = _level(draft)
    base = (draft.take("shapes.bases") or [stride])[0]
    if (base, ratios) != (16, [0.5, 1, 2]):
        draft.notes.append(
            f"Set base_size={show(base)} and ratios={show(ratios)} as the defaults in "
            "lib/rpn/generate_anchors.py: no config holds them."
        )
    anchors = f"'feat_stride': {stride}, 'scales': {show([size / base for size in sizes])}"
    # No anchor reaches a million pixels past the image.
    margin = 10**6 if draft.take("border.mode", ["off"]) == "off" else draft.take("border.margin")
    count = len(sizes) * len(ratios)
    short, long = draft.sides()
    return draft.snippet(
        "yaml",
        [
            "# In the prototxt files:",
            f"#   rpn-data: param_str: \"{{{anchors}, 'allowed_border': {show(margin)}}}\"",
            f'#   proposal: param_str: "{{{anchors}}}"',
            f"#   rpn_cls_score: num_output: {2 * count}",
            f"#   rpn_bbox_pred: num_output: {4 * count}",
            f"#   rpn_cls_prob_reshape: shape {{ dim: 0 dim: {2 * count} dim: -1 dim: 0 }}",
            "TRAIN:",
            f"  SCALES: !!python/tuple [{short}]",
            f"  MAX_SIZE: {long}",
            f"  RPN_NEGATIVE_OVERLAP: {show_float(draft.take('matching.low'))}",
            f"  RPN_POSITIVE_OVERLAP: {show_float(draft.take('matching.high'))}",
            f"  RPN_CLOBBER_POSITIVES: {draft.take('matching.negatives_win')}",
            f"  RPN_BATCHSIZE: {draft.take('sampler.size')}",
            f"  RPN_FG_FRACTION: {show_float(draft.take('sampler.positive_fraction'))}",
        ],
    )


def write_fei_cocoapi(draft: Draft) -> Snippet:
    stride, sizes, ratios = _level(draft)
    if draft.take("shapes.bases", [[]]):  # the base size is the stride
        draft.settle("shapes.bases", [stride])
    scales = [max(1, round(size / stride)) for size in sizes]
    draft.settle("shapes.sizes", [[scale * stride for scale in scales]])
    if grids := draft.take("levels.grids_hw"):
        rows, columns = grids[0]
        draft.notes.append(f"Give the feature shape as {columns} wide and {rows} high.")
    short, long = draft.sides()
    arguments = {
        "short_size": short,
        "long_size": long,
        "feature_stride": stride,
        "anchor_scales": scales,
        "anchor_ratios": ratios,
        "allowed_border": draft.settle("border.margin", round(draft.take("border.margin"))),
        "batch_rois": draft.take("sampler.size"),
        "fg_fraction": draft.take("sampler.positive_fraction"),
        "fg_overlap": draft.take("matching.high"),
        "bg_overlap": draft.take("matching.low"),
    }
    return draft.snippet(
        "haskell",
        [
            "-- Among the arguments of cocoImagesWithAnchors:",
            *(f"#{name} := {show(value)} .&" for name, value in arguments.items()),
        ],
    )


def _level(draft: Draft) -> tuple[int, list[float], list[float]]:
    """Return the stride, sizes and ratios of the level that is nearest to stride 16."""
    strides = draft.take("levels.strides")
    level = min(range(len(strides)), key=lambda number: abs(strides[number] - 16))
    draft.take("shapes.sizes")
    draft.take("shapes.ratios")
    sizes, ratios = (draft.per_level(field)[level] for field in ("shapes.sizes", "shapes.ratios"))
    draft.settle("levels.strides", [strides[level]])
    draft.settle("shapes.sizes", [sizes])
    draft.settle("shapes.ratios", [ratios])
    draft.note_levels("change the backbone's pooling, and the scale of RoI pooling with it")
    draft.note_shape_counts(draft.ratio_counts())
    return strides[level], sizes, ratios
