"""Boxes and masks: arrays in, arrays out."""
