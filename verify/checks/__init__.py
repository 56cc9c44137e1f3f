"""The kinds of check."""

__all__: list[str] = []
