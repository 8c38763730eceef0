"""The dock's tab that searches, reviews and exports tile layers."""
