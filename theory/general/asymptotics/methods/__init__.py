"""Expansions of sums, integrals, roots and minima."""

__all__: list[str] = []
