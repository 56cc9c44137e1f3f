"""From trials to the centre at each size, with its noise and its confidence limits."""

__all__: list[str] = []
