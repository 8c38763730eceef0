"""The query language, and the scoring of tiles by words, by meaning and by example."""
