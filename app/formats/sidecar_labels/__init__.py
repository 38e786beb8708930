"""What the formats share that have a label file for each image, or one that names many images."""
