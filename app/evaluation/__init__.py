"""A model's predictions against the ground truth: reading them, matching them, and mAP.

Matching and AP are our own. The sliders need any IoU, and the kinds of false positive need the
pairs. COCOeval and its faster copies also keep a cell for each image and category, which 10,000
categories cannot afford. Tests hold the results to pycocotools and `lvis`.
"""
