"""What the formats with a label file for each image share, such as YOLO and VOC."""
