"""From a raster's pixels to the chips that the model sees."""
