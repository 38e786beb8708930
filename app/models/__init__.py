"""A user's trained model: loading it, running it, and joining its outputs to a dataset.

`layouts.py` recognises an export from one run on a blank image, so a new kind of export is a
function there. Other features know a model only as the `Model` of `anchors/attached.py`.
"""
