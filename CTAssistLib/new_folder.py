"""Where new results go, once the user has chosen a folder."""

from datetime import date
from itertools import count
from pathlib import Path


def new_folder_in(chosen: Path, stem: str) -> Path:
    """Returns the chosen folder if it is empty or is not there yet, and else a new one inside it."""
    if not chosen.is_dir() or not any(chosen.iterdir()):
        return chosen
    folders = (chosen / f"{stem}-{date.today():%Y%m%d}-{number}" for number in count(1))
    return next(folder for folder in folders if not folder.exists())
