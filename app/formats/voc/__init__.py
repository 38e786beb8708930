"""Pascal VOC: boxes, in an XML file for each image."""
