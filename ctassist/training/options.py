"""What a training is asked for. Every recipe takes these options, and reads those that its command offers."""

import json
import math
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ctassist.superres.mode import Mode, UpscalingNetwork


@dataclass(frozen=True)
class TrainingOptions:
    """The options of one `ctassist train` command."""

    data: Path
    """The data folder, or a site's scans until they are converted. For `train mr`, the label maps."""
    output: Path
    start_from: Path | None = None
    from_scratch: bool = False
    preset: str = "shipped"
    without: tuple[str, ...] = ()
    """The parts that are switched off."""
    fold: int | None = None
    """The patients that are left out."""
    steps: int | None = None
    batch: int | None = None
    """None leaves this, like `steps`, to the recipe."""
    minutes: float | None = None
    seed: int = 0
    chests: Path | None = None
    """In place of the data folder's."""
    label_maps: Path | None = None
    upscaling: Mode | UpscalingNetwork | None = None
    """Which network `train upscale` trains."""
    names: tuple[tuple[str, str], ...] = ()
    """Each of a site's own names, with the structure that it means."""
    lidc: bool = False

    @cached_property
    def deadline(self) -> float:
        """When to pause, by `time.monotonic`. The minutes run from the first reading, when the data is ready."""
        return math.inf if self.minutes is None else time.monotonic() + 60 * self.minutes

    def data_settings(self) -> dict[str, str]:
        """Ties a checkpoint to converted data, so that it is not resumed on other data."""
        path = self.data / "key.json"
        return {"data": json.loads(path.read_text(encoding="utf-8"))} if path.is_file() else {}

    def head_settings(self, patients: set[str]) -> dict[str, Any]:
        """Returns what all networks of one training on heads store about it."""
        settings = {**self.data_settings(), "preset": self.preset, "seed": self.seed, "patients": sorted(patients)}
        return settings | {"batch": self.batch} if self.batch else settings
