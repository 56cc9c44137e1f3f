"""A user's file to columns."""

__all__: list[str] = []
