"""Claims about the trained student, whose loss depends on both N and D."""

__all__: list[str] = []
