"""How results are shown in a notebook. They are plain data, so the package plugs the report's renderer in here."""

from collections.abc import Callable
from typing import Any

render: Callable[[Any], str]
