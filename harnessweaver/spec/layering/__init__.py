"""Merging layers into one spec, under the locks and bounds of its profiles."""
