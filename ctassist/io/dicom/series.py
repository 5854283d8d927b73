"""Which CT scans a set of DICOM images holds, and choosing one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ctassist.errors import InputError
from ctassist.io.dicom.acquisitions import Stack, split_acquisitions
from ctassist.io.dicom.image import DicomImage, images_in, read_images
from ctassist.io.dicom.phases import describe_phase

COSINE_TOLERANCE = 1.1e-3
"""Direction cosines are rounded anew for each slice, by some programs to three decimals."""
SPACING_TOLERANCE_MM = 5e-4
MAX_KEY_IMAGES = 3
MAX_PAGES = 10
"""More pictures than this in one folder are the slices of a scan, not a dose report or screenshots."""
MODALITIES = ("CR", "DX", "MG", "MR", "NM", "OT", "PT", "RF", "RTDOSE", "RTIMAGE", "SEG", "US", "XA")
"""Those that a message may name. Any other text in a header could be anything."""


def find_stacks(images: Iterable[DicomImage], modality: str = "CT") -> dict[str, Stack]:
    """Returns the scans by their labels. A label is the series number, and a letter if several scans have that."""
    by_series = defaultdict(list)
    for image in images:
        if image.is_slice_of(modality):
            by_series[image.series].append(image)
    stacks = []
    for series in by_series.values():
        stacks += _scans_of_series(series)
    if not all(map(is_pictures, stacks)):
        stacks = [stack for stack in stacks if not is_pictures(stack)]

    totals, seen = Counter(stack[0].series_number or 0 for stack in stacks), Counter[int]()
    labelled = {}
    for stack in stacks:
        number = stack[0].series_number or 0
        labelled[f"{number}{_letters(seen[number]) if totals[number] > 1 else ''}"] = stack
        seen[number] += 1
    return labelled


def is_pictures(stack: Stack) -> bool:
    """Tells pages and renderings that are stored as CT images: they are in colour, nowhere, or all at one place."""
    first = stack[0]
    is_derived = "SECONDARY" in first.image_type or "DERIVED" in first.image_type
    if (first.pixels.format["SamplesPerPixel"] or 1) > 1 or not (
        first.position and any(first.orientation) and any(first.pixel_spacing)
    ):
        return is_derived or len(stack) * first.pixels.frames <= MAX_PAGES
    return is_derived and len({image.position for image in stack}) == 1


def choose_stack(path: Path, files: Sequence[Path], series: str | None, modality: str = "CT") -> Stack:
    """Returns the scan that `series` names by label or UID; else the only one, or the one that `path` is in."""
    images, damage = images_in(files, modality)
    if damage:
        raise damage
    stacks = find_stacks(images, modality)
    if path.is_file():
        images = read_images(path, modality)
        stacks = _stacks_of_file(stacks, images, modality)
    if not stacks:
        raise without_ct(path, images) if modality == "CT" else _without_mr(images)
    if series is None:
        # A series that we upscaled into its source's folder does not make that folder ambiguous.
        chosen = [stack for stack in stacks.values() if not stack[0].upscaling] or list(stacks.values())
    else:
        wanted = series.strip().lower()
        wanted_label = re.sub(r"^0+(?=\d)|\.0+$", "", wanted)
        chosen = [stack for label, stack in stacks.items() if label == wanted_label or stack[0].series_uid == wanted]
    if len(chosen) == 1:
        return chosen[0]
    if modality == "MR":
        raise InputError("mr_several_series", series=_listing(stacks))
    raise InputError("several_series" if chosen else "no_such_series", path=str(path), series=_listing(stacks))


def without_ct(path: Path, images: Iterable[DicomImage]) -> InputError:
    """Returns the refusal for images among which there is no CT scan."""
    modalities = {image.modality for image in images} - {"CT"}
    if not modalities:
        return InputError("no_series", path=str(path))
    names = {modality if modality in MODALITIES else "unknown" for modality in modalities}
    return InputError("not_ct", modality=", ".join(sorted(names)))


def _without_mr(images: Iterable[DicomImage]) -> InputError:
    return InputError("mr_is_ct" if any(image.is_slice for image in images) else "mr_not_found")


def are_parallel(one: DicomImage, other: DicomImage) -> bool:
    """Tells if two images have one size, pixel spacing and orientation."""
    return (
        one.pixels.size == other.pixels.size
        and one.pixels.format["SamplesPerPixel"] == other.pixels.format["SamplesPerPixel"]
        and _close(one.orientation, other.orientation, COSINE_TOLERANCE)
        and _close(one.pixel_spacing, other.pixel_spacing, SPACING_TOLERANCE_MM)
    )


def _scans_of_series(images: Stack) -> list[Stack]:
    groups: list[Stack] = []
    for image in images:
        for group in groups:
            if are_parallel(group[0], image):
                group.append(image)
                break
        else:
            groups.append([image])
    stacks = []
    for group in groups:
        stacks += split_acquisitions(group)
    # A reformat often comes with a picture or two of how it was planned. They are no scan.
    longest = max(map(len, stacks))
    return [stack for stack in stacks if len(stack) > min(MAX_KEY_IMAGES, longest // 2)]


def _stacks_of_file(stacks: dict[str, Stack], images: list[DicomImage], modality: str) -> dict[str, Stack]:
    """Keeps the scans that hold a file. For a copy or a key image, which none holds, those of its series."""
    if not any(image.is_slice_of(modality) for image in images):
        return {}
    own = images[0]
    holding = {label: stack for label, stack in stacks.items() if any(image.file == own.file for image in stack)}
    return holding or {label: stack for label, stack in stacks.items() if stack[0].series == own.series}


def _listing(stacks: dict[str, Stack]) -> str:
    """Describes each scan by how it was acquired. Patients are only numbered, and studies by their order in time."""
    firsts = [stack[0] for stack in stacks.values()]
    patients = list(dict.fromkeys(image.patient_id for image in firsts))
    studies = sorted({(image.study_date, image.study_uid) for image in firsts})
    entries = []
    for (label, stack), image in zip(stacks.items(), firsts, strict=True):
        facts = [f"{len(stack)} images"]
        if image.thickness_mm:
            facts.append(f"{image.thickness_mm:g} mm thick")
        if image.kernel:
            facts.append(f"kernel {image.kernel}")
        if image.acquisition_number:
            facts.append(f"acquisition {image.acquisition_number}")
        facts += describe_phase(image.phase, [other.phase for other in firsts if other.series == image.series])
        if len(patients) > 1:
            facts.append(f"patient {patients.index(image.patient_id) + 1}")
        if len(studies) > 1:
            facts.append(f"study {studies.index((image.study_date, image.study_uid)) + 1} by date")
        entries.append(f"{label}: {', '.join(facts)}")
    return "; ".join(entries)


def _letters(index: int) -> str:
    """Counts a, b, ... z, aa, ab."""
    letter = chr(ord("a") + index % 26)
    return letter if index < 26 else _letters(index // 26 - 1) + letter


def _close(one: Sequence[float], other: Sequence[float], tolerance: float) -> bool:
    return len(one) == len(other) and all(abs(a - b) <= tolerance for a, b in zip(one, other, strict=True))
