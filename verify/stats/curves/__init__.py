"""Fits of a power law to the centres, with what they allow for at each end."""

__all__: list[str] = []
