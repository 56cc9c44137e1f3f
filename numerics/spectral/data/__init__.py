"""Text and images, read from files and cut into batches."""

__all__: list[str] = []
