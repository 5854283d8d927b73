"""The earlier form of `segment_all`, until batches have moved to worksheets."""

from collections.abc import Sequence
from pathlib import Path

from ctassist.errors import ClickError
from ctassist.nodule.assessment import editing
from ctassist.nodule.assessment.assessment import Assessment
from ctassist.nodule.segmentation.outliner import Request
from ctassist.scan import Scan


def segment_all(
    scan: Scan, requests: Sequence[Request], force: bool, weights: Path | None
) -> tuple[Assessment, dict[int, ClickError]]:
    sheet, refusals = editing.segment_all(scan, requests, force, weights)
    return sheet.assessment(), refusals
