"""Expansions in powers, logarithms and exponentials of a large size, and their algebra."""

__all__: list[str] = []
