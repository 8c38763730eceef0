"""Reads captioned images and word vectors, augments images, and caches their features."""
