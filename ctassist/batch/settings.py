"""What a batch is asked to do."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from ctassist.batch.cohort.structure_names import NODULE, NONE, target_of
from ctassist.errors import InputError
from ctassist.optic import Preferences, load_preferences
from ctassist.optic.request import OpticRequest, PrvMargins
from ctassist.optic.review.margin import checked_rounding
from ctassist.optic.structures import EXPORTABLE
from ctassist.superres.mode import UpscalingRequest, request_of, require_thickness

Choice = TypeVar("Choice", bound=StrEnum)


class JobName(StrEnum):
    NODULE = "nodule"
    OPTIC = "optic"
    UPSCALE = "upscale"


class VolumeFormat(StrEnum):
    NRRD = "nrrd"
    NIFTI = "nii"
    NIFTI_GZ = "nii.gz"
    DICOM = "dicom"


@dataclass(frozen=True)
class Settings:
    """The job and its options, which `run_batch` describes."""

    job: JobName
    weights: Path | None = None
    keep_folder_names: bool = False
    force: bool = False
    organs: str = "pathway"
    prv_mm: PrvMargins | None = None
    preferences: Preferences | None = None
    scale: int | None = None
    through_plane: bool = False
    slice_mm: float | None = None
    pixel_mm: float | None = None
    isotropic: bool = False
    format: VolumeFormat = VolumeFormat.NRRD
    find: bool = False
    finder_weights: Path | None = None
    thickness_mm: float | None = None
    dsrf_only: bool = False
    prv_rounding: str | None = None
    same_patient: bool = False
    names: Mapping[str, str] | None = None
    compare_with: Path | None = None

    def __post_init__(self) -> None:
        """Checks what the user gave, and turns text into the types above."""
        object.__setattr__(self, "job", _chosen(JobName, self.job))
        object.__setattr__(self, "format", _chosen(VolumeFormat, self.format))
        object.__setattr__(self, "scale", getattr(self.request, "scale", None))
        if self.thickness_mm is not None:
            require_thickness(self.thickness_mm)
        request = OpticRequest.of(self.organs, has_mr=True)
        margins_mm = request.checked_margins(self.prv_mm)
        object.__setattr__(self, "organs", request.organs)
        is_plain = list(margins_mm) == ["pathway"]
        object.__setattr__(self, "prv_mm", margins_mm["pathway"] if is_plain else margins_mm or None)
        if self.prv_rounding is not None:
            checked_rounding(self.prv_rounding)
        if self.preferences is not None:
            object.__setattr__(self, "preferences", load_preferences(self.preferences))
        if self.names is not None:
            object.__setattr__(self, "names", {str(name): _target(text) for name, text in self.names.items()})
        if self.compare_with is not None:
            object.__setattr__(self, "compare_with", absolute(self.compare_with))
        if self.weights is not None:
            object.__setattr__(self, "weights", absolute(self.weights))
        if self.finder_weights is not None:
            if not self.find:
                raise InputError("finder_weights_unused")
            object.__setattr__(self, "finder_weights", absolute(self.finder_weights))

    @property
    def reference_names(self) -> dict[str, str]:
        """What the site's own names in a reference mean: those of its preferences, and `names`."""
        preferred = self.preferences.names if self.preferences else {}
        return {**{name: structure for structure, name in preferred.items()}, **(self.names or {})}

    @property
    def request(self) -> UpscalingRequest:
        return request_of(self.scale, self.through_plane, self.slice_mm, self.pixel_mm, self.isotropic)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Makes a path that a worker can use. Links are not followed, since a table's paths are relative to its own."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _target(text: str) -> str:
    target = target_of(text)
    if target is None:
        raise InputError("bad_choice", value=text, choices=", ".join([*EXPORTABLE, NODULE, NONE]))
    return target


def _chosen(choices: type[Choice], value: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        raise InputError("bad_choice", value=value, choices=", ".join(choices)) from None
