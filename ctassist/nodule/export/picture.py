"""Pictures of nodules: the overlay of a results folder, and the key images for a PACS."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.io.html import picture_at
from ctassist.io.picture import NOTICE, TILE, WARNING, WHITE, caption, line_height, wrapped, write_picture
from ctassist.nodule.export import text
from ctassist.nodule.review.assessment import Assessment
from ctassist.nodule.review.candidates import ListedCandidate
from ctassist.nodule.review.key_image import candidate_tile, finding_tiles, tile
from ctassist.nodule.segmentation.segment import Nodule
from ctassist.scan.section import PLANES

WIDTH = len(PLANES) * TILE
KEY_IMAGE_FONT = 18
SUMMARY_ROWS = 34
CANDIDATES_ON_A_PAGE = 6


def summary(nodule: Nodule) -> str:
    """Words a nodule's side and measurements in one line."""
    axial, size, other = nodule.sizes[0], nodule.size, nodule.off_axial_long_axis
    mean = f"mean {size.mean_mm}"
    if size != axial:
        mean += f" of {size.plane} {size.long_mm} x {size.short_mm}"
    elif other:
        mean += f"; {other.plane} {other.length_mm:.1f}"
    return (
        f"{nodule.side or 'side undetermined'}, {axial.long_mm} x {axial.short_mm} mm ({mean}), "
        f"{nodule.volume_mm3:.0f} mm3, {nodule.mean_hu:.0f} HU ({nodule.min_hu:.0f} to {nodule.max_hu:.0f})"
    )


def write_overlay(path: Path, assessment: Assessment, heading: str = NOTICE) -> None:
    """Writes three planes through each nodule, under its number, and then the search's candidates."""
    parts = [caption([heading], WIDTH)]
    for finding in assessment.entries:
        nodule = replace(finding.nodule, side=finding.side)
        parts.append(caption([f"Nodule {finding.number}: {summary(nodule)}"], WIDTH))
        parts.append(caption(text.alerts(assessment, finding), WIDTH, WARNING))
        parts.append(np.hstack([tile(nodule, plane) for plane in PLANES]))
    write_picture(path, np.vstack([*parts, *search_pictures(assessment)]))


def search_pictures(assessment: Assessment) -> list[np.ndarray]:
    """Draws the unreviewed candidates, under what became of the search. Nothing if the CT was not searched."""
    if assessment.candidates is None:
        return []
    return [caption([text.search_line(assessment)], WIDTH), *_candidate_rows(assessment.unreviewed)]


def key_images(assessment: Assessment) -> Iterator[tuple[np.ndarray, str]]:
    """Yields the summary, on as many pages as it needs, a picture for each nodule, and the unreviewed candidates.

    Each has its text.
    """
    described = [text.finding_lines(assessment, finding) for finding in assessment.entries]
    lines = ["LUNG NODULE REPORT", "", "IMPRESSION", *text.impression_lines(assessment), ""]
    if assessment.follow_up:
        lines += [f"Compared with the {text.prior_scan(assessment)}.", ""]
    for description in described:
        lines += [" ".join(description), ""]
    lines += [text.gone_line(assessment, match) for match in assessment.gone]
    if assessment.unreviewed:
        lines += [
            text.UNREVIEWED_HEADING.upper(),
            *(text.candidate_line(assessment, each) for each in assessment.unreviewed),
            "",
        ]
    lines.append(text.method(assessment))
    rows = [row for line in lines for row in wrapped(line, WIDTH, KEY_IMAGE_FONT)]
    for first in range(0, len(rows), SUMMARY_ROWS):
        page = caption(rows[first : first + SUMMARY_ROWS], WIDTH, size=KEY_IMAGE_FONT)
        blank = np.zeros((max(SUMMARY_ROWS * line_height(KEY_IMAGE_FONT) - len(page), 0), WIDTH, 3), np.uint8)
        yield (
            np.vstack([_status(assessment), page, blank]),
            "\r\n".join([assessment.status(), *assessment.notices(), *lines]),
        )

    for finding, description in zip(assessment.entries, described, strict=True):
        tiles, match = finding_tiles(finding), assessment.match(finding)
        if match and match.picture:
            tiles["Prior scan"] = picture_at(match.picture)
        order = ("Axial", "Coronal", "Sagittal", "Prior scan", "Locator", "Solid part")
        rows_of_tiles = _in_rows([np.vstack([caption([name], TILE), tiles[name]]) for name in order if name in tiles])
        words = caption([*description, NOTICE], WIDTH, size=KEY_IMAGE_FONT)
        yield np.vstack([_status(assessment), *rows_of_tiles, words]), "\r\n".join(description)

    for first in range(0, len(assessment.unreviewed), CANDIDATES_ON_A_PAGE):
        shown = assessment.unreviewed[first : first + CANDIDATES_ON_A_PAGE]
        heading = caption([text.UNREVIEWED_HEADING.upper()], WIDTH, WARNING, KEY_IMAGE_FONT)
        lines = [text.UNREVIEWED_HEADING, *(text.candidate_line(assessment, each) for each in shown)]
        yield np.vstack([_status(assessment), heading, *_candidate_rows(shown)]), "\r\n".join(lines)


def _candidate_rows(candidates: Sequence[ListedCandidate]) -> list[np.ndarray]:
    tiles = []
    for candidate in candidates:
        lines = [f"{candidate.name}: {candidate.state.upper()}", f"Score {candidate.score:.2f}"]
        if candidate.place.image_number:
            lines[1] += f", image {candidate.place.image_number}"
        tiles.append(np.vstack([caption(lines, TILE, WARNING), candidate_tile(candidate)]))
    return _in_rows(tiles)


def _in_rows(tiles: list[np.ndarray]) -> list[np.ndarray]:
    across = WIDTH // TILE
    while len(tiles) % across:
        tiles.append(np.zeros_like(tiles[0]))
    return [np.hstack(tiles[first : first + across]) for first in range(0, len(tiles), across)]


def _status(assessment: Assessment) -> np.ndarray:
    status = caption([assessment.status()], WIDTH, WHITE if assessment.signature else WARNING, KEY_IMAGE_FONT)
    return np.vstack([status, caption(assessment.notices(), WIDTH, WARNING, KEY_IMAGE_FONT)])
