"""What training makes of each object, under augmentation and tiling, over many epochs."""
