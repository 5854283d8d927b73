"""What a panel asked a batch to do. The batch's folder keeps it, so that it can be resumed after a restart."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctassist.batch.output.record import read_record
from ctassist.errors import InputError
from ctassist.files import replacing
from ctassist.records import Format

FILE = "confidential-batch-request.json"
FORMAT = Format(version=1)


@dataclass(frozen=True)
class BatchRequest:
    cases: str | list[str]
    """A folder or a table, or Series Instance UIDs of the DICOM database."""
    output: Path
    options: Mapping[str, Any]
    """Those of `run_batch`."""

    def save(self) -> None:
        """Ties the request to the run that has just begun."""
        record = read_record(self.output)
        saved = {
            "note": "These paths may name patients. To pass the results on, use 'ctassist share'.",
            "started": record and record.started,
            "cases": self.cases,
            "options": dict(self.options),
        }
        with replacing(self.output / FILE) as partial:
            partial.write_text(json.dumps(FORMAT.stamped(saved), indent=1, default=str), encoding="utf-8")

    @classmethod
    def unfinished_in(cls, output: Path) -> "BatchRequest | None":
        """Returns None unless the folder's last run was a panel's, and was stopped."""
        record = read_record(output)
        if record is None or record.outcomes is not None:
            return None
        try:
            with FORMAT.reading((output / FILE).read_bytes(), FILE) as saved:
                is_of_this_run = saved["started"] == record.started
                return cls(saved["cases"], output, dict(saved["options"])) if is_of_this_run else None
        except (OSError, InputError):
            return None
