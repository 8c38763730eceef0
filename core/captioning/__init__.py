"""Plans a captioning run, and streams it in blocks from the imagery to the tile layer."""
