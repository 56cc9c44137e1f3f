"""A first look at measurements that have no theory yet."""

__all__: list[str] = []
