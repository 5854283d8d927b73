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


def write_overlay(path: Path, study: Assessment, heading: str = NOTICE) -> None:
    """Writes three planes through each nodule, under its number, and then the search's candidates."""
    parts = [caption([heading], WIDTH)]
    for entry in study.entries:
        nodule = replace(entry.nodule, side=entry.side)
        parts.append(caption([f"Nodule {entry.number}: {summary(nodule)}"], WIDTH))
        parts.append(caption(text.alerts(study, entry), WIDTH, WARNING))
        parts.append(np.hstack([tile(nodule, plane) for plane in PLANES]))
    write_picture(path, np.vstack([*parts, *search_pictures(study)]))


def search_pictures(study: Assessment) -> list[np.ndarray]:
    """Draws the unreviewed candidates, under what became of the search. Nothing if the CT was not searched."""
    if study.candidates is None:
        return []
    return [caption([text.search_line(study)], WIDTH), *_candidate_rows(study.unreviewed)]


def key_images(study: Assessment) -> Iterator[tuple[np.ndarray, str]]:
    """Yields the summary, on as many pages as it needs, a picture for each nodule, and the unreviewed candidates.

    Each has its text.
    """
    described = [text.finding_lines(study, entry) for entry in study.entries]
    lines = ["LUNG NODULE REPORT", "", "IMPRESSION", *text.impression_lines(study), ""]
    if study.follow_up:
        lines += [f"Compared with the {text.prior_scan(study)}.", ""]
    for finding in described:
        lines += [" ".join(finding), ""]
    lines += [text.gone_line(study, link) for link in study.gone]
    if study.unreviewed:
        lines += [text.UNREVIEWED_HEADING.upper(), *(text.candidate_line(study, each) for each in study.unreviewed), ""]
    lines.append(text.method(study))
    rows = [row for line in lines for row in wrapped(line, WIDTH, KEY_IMAGE_FONT)]
    for first in range(0, len(rows), SUMMARY_ROWS):
        page = caption(rows[first : first + SUMMARY_ROWS], WIDTH, size=KEY_IMAGE_FONT)
        blank = np.zeros((max(SUMMARY_ROWS * line_height(KEY_IMAGE_FONT) - len(page), 0), WIDTH, 3), np.uint8)
        yield np.vstack([_status(study), page, blank]), "\r\n".join([study.status(), *study.notices(), *lines])

    for entry, finding in zip(study.entries, described, strict=True):
        tiles, link = finding_tiles(entry), study.link(entry)
        if link and link.picture:
            tiles["Prior scan"] = picture_at(link.picture)
        order = ("Axial", "Coronal", "Sagittal", "Prior scan", "Locator", "Solid part")
        rows_of_tiles = _in_rows([np.vstack([caption([name], TILE), tiles[name]]) for name in order if name in tiles])
        words = caption([*finding, NOTICE], WIDTH, size=KEY_IMAGE_FONT)
        yield np.vstack([_status(study), *rows_of_tiles, words]), "\r\n".join(finding)

    for first in range(0, len(study.unreviewed), CANDIDATES_ON_A_PAGE):
        shown = study.unreviewed[first : first + CANDIDATES_ON_A_PAGE]
        heading = caption([text.UNREVIEWED_HEADING.upper()], WIDTH, WARNING, KEY_IMAGE_FONT)
        lines = [text.UNREVIEWED_HEADING, *(text.candidate_line(study, each) for each in shown)]
        yield np.vstack([_status(study), heading, *_candidate_rows(shown)]), "\r\n".join(lines)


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


def _status(study: Assessment) -> np.ndarray:
    status = caption([study.status()], WIDTH, WHITE if study.review else WARNING, KEY_IMAGE_FONT)
    return np.vstack([status, caption(study.notices(), WIDTH, WARNING, KEY_IMAGE_FONT)])
