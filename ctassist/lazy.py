"""Lets a package list its names once, and import each on its first use, so that a command loads only what it needs."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any


def lazy_exports(init_file: str) -> tuple[Callable[[str], Any], list[str]]:
    """Returns a package's `__getattr__` and `__all__`, for the names that it imports under `if TYPE_CHECKING`."""
    (block,) = (node for node in ast.parse(Path(init_file).read_bytes()).body if isinstance(node, ast.If))
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: str(node.module) for node in imports for alias in node.names}

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"The package {Path(init_file).parent.name} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name]), name)

    return get, sorted(modules)
