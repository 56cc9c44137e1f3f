"""A formula's tree to its expansion, regime by regime."""

__all__: list[str] = []
