"""Errors, statuses and results: plain data."""

__all__: list[str] = []
