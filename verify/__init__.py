"""Claims, statistics, runs and reports: where theory meets measurement."""

from typing import Any

import lazy_loader

from slopecheck.verify.core import notebook

# The public names are listed in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _render(record: Any) -> str:
    from slopecheck.verify.report.html import fragment

    return fragment(record)


notebook.render = _render
