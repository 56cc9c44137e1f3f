"""What `derive`, `eval` and `simulate` do for the sparse theory."""

__all__: list[str] = []
