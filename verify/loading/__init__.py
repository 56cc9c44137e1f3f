"""Python, TOML and LaTeX files to claims."""

__all__: list[str] = []
