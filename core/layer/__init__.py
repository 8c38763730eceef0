"""The tile layer: its format, its records and the analyst's reviews."""
