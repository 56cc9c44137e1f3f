"""Formulas as papers type them, read into the one tree. What could mean two things is refused."""
