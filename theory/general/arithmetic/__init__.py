"""A formula's tree to a number with its error: sums, integrals, roots and minima."""

__all__: list[str] = []
