"""What a claim is, and how one is run."""

__all__: list[str] = []
