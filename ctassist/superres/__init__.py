"""Upscaling: finer pixels, or thinner slices. `ctassist.upscale` and `ctassist.upscale_to_disk` drive these jobs."""

from typing import TYPE_CHECKING

from ctassist.lazy import lazy_exports

_MODULES = {
    "MODES": "mode",
    "Mode": "mode",
    "Request": "mode",
    "Spacing": "mode",
    "request_of": "mode",
    "require_thickness": "mode",
    "Steps": "steps",
    "box_round": "crop",
    "NOTICE": "task",
    "Task": "task",
    "slice_axis_first": "task",
    "upscale_into_file": "job",
    "upscale_into_memory": "job",
    "Preview": "preview",
    "make_preview": "preview",
    "plan_output": "upscale",
    "wants_dicom": "volume",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from ctassist.superres.crop import box_round as box_round
    from ctassist.superres.job import upscale_into_file as upscale_into_file
    from ctassist.superres.job import upscale_into_memory as upscale_into_memory
    from ctassist.superres.mode import MODES as MODES
    from ctassist.superres.mode import Mode as Mode
    from ctassist.superres.mode import Request as Request
    from ctassist.superres.mode import Spacing as Spacing
    from ctassist.superres.mode import request_of as request_of
    from ctassist.superres.mode import require_thickness as require_thickness
    from ctassist.superres.preview import Preview as Preview
    from ctassist.superres.preview import make_preview as make_preview
    from ctassist.superres.steps import Steps as Steps
    from ctassist.superres.task import NOTICE as NOTICE
    from ctassist.superres.task import Task as Task
    from ctassist.superres.task import slice_axis_first as slice_axis_first
    from ctassist.superres.upscale import plan_output as plan_output
    from ctassist.superres.volume import wants_dicom as wants_dicom
else:
    __getattr__ = lazy_exports(__name__, _MODULES)
