"""A LaTeX source to claims: one for each link of its displays. TeX is never run, nor anything in the file."""
