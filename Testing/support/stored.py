"""The files in Testing/stored, which earlier releases wrote."""

import shutil
from pathlib import Path

STORED = Path(__file__).parents[1] / "stored"


def unpack(name, folder):
    shutil.unpack_archive(STORED / name, folder)
    return folder
