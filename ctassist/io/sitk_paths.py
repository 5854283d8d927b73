"""File names that SimpleITK can open."""

import locale
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def sitk_path(path: Path) -> Iterator[str]:
    """Yields a name under which SimpleITK can read or write `path`, whatever letters or bytes that holds.

    SimpleITK hands its C library the name in UTF-8, and ends the process if the name cannot be encoded.
    """
    name = str(path)
    if name.isascii():
        yield name
    elif sys.platform == "win32":
        # The C runtime takes names for UTF-8 only in a UTF-8 locale. Python's own encodings do not follow this.
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
        yield name
    elif _is_utf8(name):
        yield name
    else:
        with tempfile.TemporaryDirectory() as links:
            # Through its folder, a header still finds the data file beside it.
            if _is_utf8(path.name):
                Path(links, "folder").symlink_to(path.parent.absolute())
                yield str(Path(links, "folder", path.name))
            else:
                link = Path(links, path.name.encode("ascii", "replace").decode())
                link.symlink_to(path.absolute())
                yield str(link)


def _is_utf8(name: str) -> bool:
    return os.fsencode(name) == name.encode("utf-8", "replace")
