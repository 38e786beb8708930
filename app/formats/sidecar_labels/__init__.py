"""What YOLO and VOC share: each image is paired with an annotation file of its own."""
