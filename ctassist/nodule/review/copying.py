"""Copying a worksheet between memory and the scene, whose copies of one CT may store its voxels in another order."""

from dataclasses import replace

import numpy as np

from ctassist.errors import InputError
from ctassist.nodule.review.records import moved_record, moved_search
from ctassist.nodule.review.worksheet import Worksheet
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import Reorientation
from ctassist.scan.section import move_mask

SAME_PLACE_VOXELS = 0.05


def has_same_voxels(one: Scan, other: Scan) -> bool:
    """Tells whether two scans have the same values at the same places."""
    turn = Reorientation.towards(one.grid, other.grid.directions)
    grid = turn.grid(one.grid)
    corners = np.vstack([np.zeros(3), np.diag(grid.shape)])
    if (
        grid.shape != other.grid.shape
        or np.abs(other.grid.to_index(grid.to_ras(corners)) - corners).max() > SAME_PLACE_VOXELS
    ):
        return False
    return all(np.array_equal(ours, theirs) for ours, theirs in zip(turn.array(one.hu), other.hu, strict=True))


def copy_worksheet(source: Worksheet, target: Worksheet) -> None:
    """Copies the nodules, their corrections, the candidates and the exam's record to an empty worksheet of that CT."""
    source_grid, target_grid, assessment = source.ct.grid, _in_order_of(target, source), source.settle()
    numbers: set[int] = set()
    for finding in assessment.entries:
        record = moved_record(source.record(finding.key), lambda index: target_grid.to_index(source_grid.to_ras(index)))
        # A segment that was copied in from another segmentation brings its own number.
        if record.number in numbers:
            record = replace(record, number=max(source.next_number(), target.next_number()))
        numbers.add(record.number)
        target.add(finding.key, finding.name, moved_mask(finding.nodule.mask, source, target), record)
    search = source.search()
    if search:
        search = moved_search(search, lambda each: target_grid.to_index(source_grid.to_ras(np.array(each.voxel))))
    target.store_search(search)
    target.store_exam(source.exam())
    if assessment.signature and not target.assessment().signature:
        raise InputError("measures_differently")


def moved_mask(mask: Mask, source: Worksheet, target: Worksheet) -> Mask:
    return move_mask(mask, source.ct.grid, _in_order_of(target, source))


def _in_order_of(target: Worksheet, source: Worksheet) -> Grid:
    """Gives the source's grid in the target's order. Their own grids may differ where a transform corrects one."""
    grid = source.ct.grid
    return Reorientation.towards(grid, target.ct.grid.directions).grid(grid)
