"""Whether a relation between two formulas holds."""

__all__: list[str] = []
