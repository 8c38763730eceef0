"""The Change tab: compare two dates, and review the result side by side."""
