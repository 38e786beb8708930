"""COCO and LVIS: instances, keypoints, captions and panoptic segments."""
