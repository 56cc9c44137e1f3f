"""Forecasts of larger runs from the usual forms of a scaling law, weighed by how well each has foretold the table."""

__all__: list[str] = []
