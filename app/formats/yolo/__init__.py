"""YOLO labels: boxes, polygons and poses, in a text file for each image."""
