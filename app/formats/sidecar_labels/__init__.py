"""What the formats share that have a label file for each image, or one that names many images.

- labels: `Label`, an object with a setter for each shape. A record's `attributes` become fields.
- reader: `LabelledImage`, and `LabelReader`, which measures images and lists the categories.
- named_images: for one file that names many images.
- label_files: for a label file for each image.
- folders, pairing, listing, builder, sources: what those are made of. YOLO and VOC use these.
"""
