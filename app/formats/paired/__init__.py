"""What YOLO and VOC share: each picture is paired with an annotation file of its own."""
