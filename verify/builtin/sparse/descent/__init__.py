"""Claims about gradient descent on sparse data."""

__all__: list[str] = []
