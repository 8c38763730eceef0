"""The dock, with a tab to caption and a tab to search."""
