"""Signs of expressions in the parameters, and the parts of the domain where they are fixed."""

__all__: list[str] = []
