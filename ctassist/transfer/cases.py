"""Turns a series that has arrived into cases of the batch, and says why it may be incomplete."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.batch.cohort.case import Case
from ctassist.batch.output.outcome import Outcome
from ctassist.batch.output.transfers import Transfer
from ctassist.batch.received import add_series, number_cases
from ctassist.batch.settings import Settings
from ctassist.batch.steps import run_in_worker
from ctassist.errors import InputError
from ctassist.io.dicom.headers import parsing, read_header, text_of
from ctassist.io.dicom.image import read_images
from ctassist.io.tree import ScanSource, find_scans
from ctassist.optic.doubts import BEYOND_THE_SCAN
from ctassist.scan import Slices
from ctassist.scan.scan import find_gaps
from ctassist.transfer.inbox import Arrival, fill_newest
from ctassist.worker.child import WorkerError
from ctassist.worker.job import Job, in_worker

MIN_SLICES = 5
MIN_AXIAL_COSINE = 0.7
PROJECTIONS = {"MIP", "MINIP", "MIN IP", "MAX IP", "MAXIMUM", "MINIMUM", "VRT"}
"""Values of Image Type."""
NO_SCAN = ("no_slices", "no_ct_slices", "no_series", "not_ct", "captures", "left_out", "other_unit", "not_a_volume")
INCOMPLETE = "THE SERIES MAY BE INCOMPLETE: {cause}. Check its slices, or send it again."


def series_steps(
    arrival: Arrival, settings: Settings, output: Path, forwards_draft: bool
) -> Job[tuple[list[Outcome], set[Path | None]]]:
    """Runs the job on a series. Returns what `add_series` does."""
    try:
        cases, has_gaps = yield from in_worker(find_cases, arrival)
    except WorkerError:
        unreadable = InputError("unreadable", path=str(arrival.versions[0]))
        cases, has_gaps = [_case(arrival, 0, ScanSource(arrival.versions[0]), unreadable)], False
    shortfall = _shortfall(arrival, has_gaps)
    # Part of a head may well lack its orbits, and must not be passed over as another region.
    cases = [replace(case, skips_other_regions=not shortfall) for case in cases]
    cases = yield from in_worker(number_cases, output, cases)
    case_runs = []
    for case in cases:
        case_runs.append((yield from run_in_worker(case, settings, output)))
    # This is the only sign of a sender that paused between two associations.
    if not shortfall and any(_is_cut_off(outcome) for outcome, _ in case_runs):
        shortfall = INCOMPLETE.format(cause="it ends at a structure, or short of one")
    transfer = Transfer(arrival.series, shortfall, forwards_draft=forwards_draft)
    return (yield from in_worker(add_series, output, transfer, cases, case_runs))


def find_cases(arrival: Arrival) -> tuple[list[Case], bool]:
    """Returns a case for each scan of a series, or one that says why it has none; and whether slices are missing."""
    fill_newest(arrival.versions)
    folder = arrival.versions[0]
    if _is_ours(folder):
        return [_case(arrival, 0, ScanSource(folder), InputError("own_results"), is_skipped=True)], False
    sources = find_scans(folder) or [ScanSource(folder, refusal=InputError("no_ct_slices"))]
    cases, has_gaps = [], False
    for index, source in enumerate(sources):
        try:
            slices = source.open()
            assert isinstance(slices, Slices)
        except InputError as refusal:
            cases.append(_case(arrival, index, source, refusal, is_skipped=refusal.kind in NO_SCAN))
            continue
        has_gaps |= bool(find_gaps(slices.heights_mm, np.arange(slices.shape[0])))
        unsuited = _why_unsuited(slices)
        is_only_a_start = unsuited and unsuited.kind == "few_slices" and _shortfall(arrival, False)
        cases.append(_case(arrival, index, source, unsuited, is_skipped=bool(unsuited and not is_only_a_start)))
    return cases, has_gaps


def _case(
    arrival: Arrival, index: int, source: ScanSource, refusal: InputError | None, is_skipped: bool = False
) -> Case:
    return Case(source, f"{arrival.series}, scan {index + 1}", "", refusal=refusal, is_skipped=is_skipped)


def _is_ours(folder: Path) -> bool:
    """Tells whether an archive has sent our own results back. Only the data set still names us, not the file meta."""
    file = min(folder.glob("[!.]*"))
    try:
        with parsing(file):
            return text_of(read_header(file), "ManufacturerModelName") == "CTAssist"
    except InputError:
        return False


def _why_unsuited(slices: Slices) -> InputError | None:
    """Returns the reason to skip a series that nobody would choose for the job, such as a reformat."""
    if slices.upscaling:
        return InputError("own_results")
    image_type = set(read_images(slices.files[0])[0].image_type)
    is_reformat = abs(slices.normal[2]) < MIN_AXIAL_COSINE and not image_type.isdisjoint({"DERIVED", "REFORMATTED"})
    if is_reformat or image_type & PROJECTIONS:
        return InputError("reformat")
    return InputError("few_slices", limit=MIN_SLICES) if slices.shape[0] < MIN_SLICES else None


def _is_cut_off(outcome: Outcome) -> bool:
    doubts = {doubt for row in outcome.rows for doubt in str(row.get("doubts", "")).split()}
    return not doubts.isdisjoint({"scan_ends", *BEYOND_THE_SCAN})


def _shortfall(arrival: Arrival, has_gaps: bool) -> str:
    """Says why the series may be incomplete, or nothing if there is no sign of that."""
    if arrival.refused_images:
        return INCOMPLETE.format(cause=f"{arrival.refused_images} of its images had to be refused")
    if arrival.is_paused:
        return INCOMPLETE.format(cause="its sender has not ended the association yet")
    if arrival.was_broken_off:
        return INCOMPLETE.format(cause="its transfer broke off, or an image of it was lost")
    return INCOMPLETE.format(cause="there are gaps between its slices") if has_gaps else ""
