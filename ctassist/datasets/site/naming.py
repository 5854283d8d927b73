"""Which structure a site's name or label value means."""

import json
from collections.abc import Mapping
from pathlib import Path

from ctassist.batch.cohort.structure_names import NONE, structure_of
from ctassist.batch.cohort.table import read_text, words
from ctassist.errors import InputError


class Naming:
    """The meaning of names and label values for one job.

    Args:
        wanted: The job's structures.
        usual_values: What the values of a label map mean if it holds no others.
        given: The user's own names and values, which overrule the usual ones.
    """

    def __init__(self, wanted: tuple[str, ...], usual_values: Mapping[str, str], given: Mapping[str, str]) -> None:
        self._wanted = wanted
        self._given = {"".join(words(name)): structure for name, structure in given.items()}
        self._usual_values = {} if any(name.isdecimal() for name in self._given) else usual_values

    def read_nnunet_labels(self, description: Path) -> None:
        """Takes the meaning of label values from nnU-Net's dataset.json, if there is one."""
        if not description.is_file():
            return
        try:
            for key, value in json.loads(read_text(description))["labels"].items():
                # Version 1 maps values to names, and version 2 names to values.
                number, name = (key, value) if key.isdecimal() else (value, key)
                self._given.setdefault(str(number), self.of_name(str(name)) or NONE)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError("damaged_record", path=str(description)) from error
        self._usual_values = {}

    def of_name(self, name: str) -> str | None:
        structure = self._given.get("".join(words(name))) or structure_of(name)
        return structure if structure in self._wanted else None

    def of_values(self, values: list[str]) -> dict[str, str | None]:
        """Numbers say nothing by themselves, so a map with other values than the usual ones is not guessed at."""
        usual = self._usual_values if set(values) <= self._usual_values.keys() else {}
        return {value: self.of_name(value) or usual.get(value) for value in values}

    def of_file(self, own_words: list[str]) -> str | None:
        """Returns the structure of a mask file, from the words of its name that are not its scan's."""
        if not own_words or "".join(own_words).isdecimal():
            return None
        return self.of_name(" ".join(own_words))
