"""Which CT scans a set of DICOM files holds, and choosing one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from ctassist.errors import InputError
from ctassist.files import PARTIAL
from ctassist.io.dicom.headers import (
    ACQUISITION,
    GEOMETRY,
    file_of,
    frame_of,
    height_mm,
    image_headers,
    images_in,
    instance_number,
    normal_of,
)
from ctassist.scan.upscaling_mark import Upscaling

Stack = list[Dataset]

SAME_PLACE_MM = 0.01
MIN_SWEEP_SLICES = 5


def files_under(folder: Path, deep: bool = True) -> list[Path]:
    """An interrupted run of ours can leave part of a series behind; that is left out."""
    paths = folder.rglob("*") if deep else folder.iterdir()
    return sorted(path for path in paths if PARTIAL not in str(path).removeprefix(str(folder)) and path.is_file())


def find_stacks(images: Iterable[Dataset]) -> dict[str, Stack]:
    """The CT scans, by the label that chooses each: its series number, and a letter if several have that."""
    groups: list[dict[object, Dataset]] = []
    for header in filter(is_slice, images):
        group = next((group for group in groups if same_stack(header, next(iter(group.values())))), None)
        if group is None:
            groups.append(group := {})
        # A second copy of a file is not a second slice. Faulty anonymisers give all slices one UID.
        identity = header.get("SOPInstanceUID") or str(header.filename), frame_of(header)
        group.setdefault((identity, str(header.get(GEOMETRY[0]))), header)
    stacks = [stack for group in groups for stack in _acquisitions(list(group.values()))]
    numbers = [str(stack[0].get("SeriesNumber") or 0) for stack in stacks]
    totals = Counter(numbers)
    return {
        number + (_letters(numbers[:index].count(number)) if totals[number] > 1 else ""): stack
        for index, (number, stack) in enumerate(zip(numbers, stacks, strict=True))
    }


def choose_stack(path: Path, files: Iterable[Path], series: str | None) -> Stack:
    """The scan named by `series`, a label or a Series Instance UID; else the only one, or the one that `path` is in."""
    images, damage = images_in(list(files))
    if damage:
        raise damage
    stacks = find_stacks(images)
    if path.is_file():
        images = image_headers(path)
        stacks = {label: s for label, s in stacks.items() if any(_holds(s, image) for image in images)}
    if not stacks:
        raise without_ct(path, images)
    if series is None:
        # A series that we upscaled into its source's folder does not make that folder ambiguous.
        chosen = [s for s in stacks.values() if not Upscaling.parse(s[0].get("DerivationDescription"))]
        chosen = chosen or list(stacks.values())
    else:
        wanted = series.strip().lower()
        chosen = [s for label, s in stacks.items() if wanted in (label, s[0].get("SeriesInstanceUID"))]
    if len(chosen) == 1:
        return chosen[0]
    listing = "; ".join(f"{label}: {_describe(stack)}" for label, stack in stacks.items())
    raise InputError("several_series" if chosen else "no_such_series", path=str(path), series=listing)


def without_ct(path: Path, images: Iterable[Dataset]) -> InputError:
    if modalities := {str(header.get("Modality", "unknown")) for header in images} - {"CT"}:
        return InputError("not_ct", modality=", ".join(sorted(modalities)))
    return InputError("no_series", path=str(path))


def alternates(stack: Stack) -> bool:
    """Whether, in order of position, the images of several sweeps take turns: then every second or third counts on."""
    numbers = np.array([instance_number(header) or 0 for header in stack])
    counting = (np.abs(numbers[lag:] - numbers[:-lag]) == 1 for lag in (2, 3))
    return any(b"\x01" * 2 * MIN_SWEEP_SLICES in flags.tobytes() for flags in counting)


def is_slice(header: Dataset) -> bool:
    """Scouts and dose pages also have the modality CT."""
    is_capture = str(header.get("SOPClassUID", "")).startswith(uid.SecondaryCaptureImageStorage)
    kind = header.get("FrameType") or header.get("ImageType") or ()
    return header.get("Modality") == "CT" and "LOCALIZER" not in kind and not is_capture


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def _describe(stack: Stack) -> str:
    first = stack[0]
    facts = {
        "{} images": len(stack),
        "{} mm thick": first.get("SliceThickness"),
        "kernel {}": first.get("ConvolutionKernel"),
        "acquisition {}": first.get("AcquisitionNumber"),
        "study of {}": first.get("StudyDate"),
    }
    return ", ".join(text.format(value) for text, value in facts.items() if value)


def _holds(stack: Stack, image: Dataset) -> bool:
    keywords = ("SeriesInstanceUID", "SOPInstanceUID", GEOMETRY[0])
    return any(
        file_of(header) == file_of(image) or all(header.get(key) == image.get(key) for key in keywords)
        for header in stack
    )


def same_stack(one: Dataset, other: Dataset) -> bool:
    if any(one.get(keyword) != other.get(keyword) for keyword in ("SeriesInstanceUID", "PatientID", "Rows", "Columns")):
        return False
    a, b = ([value for key in GEOMETRY[1:] for value in header.get(key) or ()] for header in (one, other))
    return len(a) == len(b) and all(abs(x - y) <= 5e-4 for x, y in zip(a, b, strict=True))


def _acquisitions(stack: Stack) -> list[Stack]:
    """Phases that share a series cover the same ground. The table steps of one scan lie end to end, and stay one."""
    if not all(header.get(keyword) for header in stack for keyword in GEOMETRY):
        return [stack]
    normal = normal_of(stack[0])
    heights = np.array([height_mm(header, normal) for header in stack])
    for parts in _ways_to_split(stack, heights):
        spans = sorted((heights[part].min(), heights[part].max()) for part in parts)
        if any(after[0] < before[1] + SAME_PLACE_MM for before, after in pairwise(spans)):
            return [[stack[index] for index in part] for part in parts]
    return [stack]


def _ways_to_split(stack: Stack, heights: np.ndarray) -> Iterator[list[list[int]]]:
    labelled = defaultdict(list)
    for index, header in enumerate(stack):
        labelled[tuple(str(header.get(keyword)) for keyword in ACQUISITION)].append(index)
    # Some scanners count every image as an acquisition.
    if len(labelled) < len(stack):
        yield list(labelled.values())
    # Without such labels, a new sweep shows where the numbered images jump back.
    numbers = [instance_number(header) or 0 for header in stack]
    if len(set(numbers)) == len(stack) > 1:
        order = np.argsort(numbers)
        steps = np.diff(heights[order])
        sweeps = np.split(order, np.flatnonzero(steps * np.median(steps) < 0) + 1)
        if min(map(len, sweeps)) >= MIN_SWEEP_SLICES:
            yield [sweep.tolist() for sweep in sweeps]
