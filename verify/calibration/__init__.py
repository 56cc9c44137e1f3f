"""The measured error rates of the verdicts."""

__all__: list[str] = []
