"""What the panel calls an exam's files and folders, so that those of two patients cannot be taken for each other."""

import itertools
import re
from pathlib import Path

from CTAssistLib.sources import identity_of
from LungNoduleSegLib.worksheet import Volume

MAX_NAME = 80


def export_name(volume: Volume) -> str:
    """Gives a name without a suffix: by the patient's ID, or else the CT's name, and the study's date."""
    identity = identity_of(volume)
    name = f"nodules {(identity.patient_id or volume.GetName())[:MAX_NAME]} {identity.study_date}"
    return "-".join(re.findall(r"\w+", name))


def new_folder_in(parent: Path, volume: Volume) -> Path:
    name = export_name(volume)
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(parent / each for each in names if not (parent / each).exists())
