"""What a batch is asked to do, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.table import Row
from ctassist.io.tree import ScanSource
from ctassist.nodule.assessment.finding import require_choice
from ctassist.optic.prv import checked_margin
from ctassist.scan.grid import Point
from ctassist.scan.scan import Scan
from ctassist.superres.mode import Mode

JOBS = ("nodule", "optic", "upscale")
FORMATS = ("nrrd", "nii", "nii.gz", "dicom")


@dataclass(frozen=True)
class Settings:
    job: str
    weights: str | None = None
    force: bool = False
    prv_mm: float | None = None
    scale: int = 2
    through_plane: bool = False
    format: str = "nrrd"

    def __post_init__(self) -> None:
        require_choice(self.job, JOBS)
        require_choice(self.format, FORMATS)
        Mode(self.scale, self.through_plane)
        if self.prv_mm is not None:
            checked_margin(self.prv_mm)
        if self.weights is not None:
            object.__setattr__(self, "weights", str(Path(self.weights).expanduser().resolve()))

    @property
    def weights_path(self) -> Path | None:
        return Path(self.weights) if self.weights else None


@dataclass(frozen=True)
class Case:
    id: str
    source: ScanSource | Scan | None
    """None for a scan that is handed over only when its turn comes."""
    clicks: tuple[Point, ...] = ()
    reference: Path | None = None
    refusal: InputError | None = None
    """What is already known to be wrong with it."""
    names: tuple[str, ...] = field(default=(), repr=False)
    """Patient names, which its ID and messages must not hold."""


@dataclass(frozen=True)
class Outcome:
    id: str
    status: str
    """done, incomplete (some click gave no nodule), refused or failed."""
    message: str = ""
    rows: tuple[Row, ...] = ()
    doubts: tuple[str, ...] = ()
    """In words."""
    series_uid: str = ""
    device: str = ""
    key: str = ""
    """Of the input, the settings, the weights and the version. Empty if there are no results."""
    files: dict[str, str] = field(default_factory=dict)
    """Each result's SHA-256."""
    reused: bool = False


@dataclass(frozen=True)
class BatchResult:
    folder: Path
    outcomes: tuple[Outcome, ...] = field(repr=False)

    @property
    def ok(self) -> bool:
        return all(outcome.status == "done" for outcome in self.outcomes)

    @property
    def rows(self) -> list[Row]:
        """As in results.csv."""
        rows: list[Row] = []
        for outcome in self.outcomes:
            # A case that has rows says in each what became of it.
            status, message = ("done", "") if outcome.rows else (outcome.status, outcome.message)
            shared = {"case": outcome.id, "outcome": status, "message": message, "series_uid": outcome.series_uid}
            rows += [{**shared, **row} for row in outcome.rows or ({},)]
        return rows

    def __str__(self) -> str:
        done = sum(outcome.status == "done" for outcome in self.outcomes)
        doubtful = sum(bool(outcome.doubts) for outcome in self.outcomes)
        reused = sum(outcome.reused for outcome in self.outcomes)
        return f"{done} of {len(self.outcomes)} cases done, {doubtful} doubtful, {reused} kept from an earlier run."
