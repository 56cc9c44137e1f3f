"""The whole domain, cut into regimes that each have one law, and each law held against the evaluator."""

__all__: list[str] = []
