"""Suggesting where each nodule lies. It needs the whole lungs, so it is a job of its own that no click waits for."""

from dataclasses import replace

from ctassist.nodule.lungs import coarse_scan
from ctassist.nodule.measurement.hints import lobes_in, location_of
from ctassist.nodule.review.worksheet import Worksheet
from ctassist.scan.mask import Mask
from ctassist.worker.job import Job, in_worker


def locate(worksheet: Worksheet) -> Job[None]:
    """Stores the suggested lobes, and whether it lies on the pleura, for each nodule whose mask is new or changed."""
    while masks := unlocated(worksheet):
        scan = worksheet.ct.whole_scan()
        state = worksheet.ct.key, scan.grid.origin_mm.tobytes(), scan.grid.steps_mm.tobytes()
        if worksheet.lobes and worksheet.lobes[0] == state:
            for key, mask in masks.items():
                worksheet.store_record(
                    key, replace(worksheet.record(key), location=location_of(scan, mask, worksheet.lobes[1]))
                )
            return
        # Anything may change during the wait, so all is read again after it.
        worksheet.lobes = state, (yield from in_worker(lobes_in, coarse_scan(scan)))


def unlocated(worksheet: Worksheet) -> dict[str, Mask]:
    """Gives the masks that `locate` has yet to see. A signed exam gets no suggestions."""
    if worksheet.exam().signature:
        return {}
    records, masks = worksheet.records(), worksheet.masks()
    return {key: mask for key, mask in masks.items() if mask.count and mask.shape_key != records[key].location.mask_key}
