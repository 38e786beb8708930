"""The files of labelling tools: labelme, CVAT, VIA and Label Studio."""
