"""Image files: the header is checked first, and only then are voxels read."""

import math
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images import metaimage, nifti, nrrd
from ctassist.io.images.header import ImageHeader, same_placement
from ctassist.io.images.storage import Storage, require_room
from ctassist.io.sitk_paths import sitk_path
from ctassist.io.zips import ZipPath, located
from ctassist.scan import Grid
from ctassist.scan.hounsfield import require_finite
from ctassist.scan.scan import require_size
from ctassist.scan.stack import stack_sections

if TYPE_CHECKING:
    import SimpleITK as sitk

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")
NIFTI = (".nii", ".nii.gz")
NIFTI_PAIR = (".hdr", ".img", ".hdr.gz", ".img.gz")
OTHER_VOLUMES = (".tif", ".tiff", ".vtk", ".vti", ".gipl", ".gipl.gz", ".mnc", ".mgh", ".mgz", ".mrc", ".npy", ".npz")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
SEGMENTATION = ".seg.nrrd"
IMAGE_SUFFIXES = (SEGMENTATION, *NRRD, *NIFTI, *METAIMAGE, ".hdr")
ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar", ".iso", ".mrb")
"""Those that are not read."""


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def is_image_file(path: Path) -> bool:
    return has_suffix(path, IMAGE_SUFFIXES)


def read_image_header(path: Path) -> ImageHeader:
    """Reads the header of a NRRD, NIfTI or MetaImage file, and no voxels.

    Raises `InputError`, naming the field, if the geometry is missing or contradicts itself.
    """
    path = located(path)
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    with refusing_damage(path):
        if is_nifti(path):
            return nifti.read_header(path)
        if has_suffix(path, NRRD + METAIMAGE):
            return _text_header(path)
    raise InputError("other_format" if has_suffix(path, OTHER_VOLUMES + PICTURES) else "unreadable", path=str(path))


def read_image(path: Path) -> tuple[np.ndarray, ImageHeader]:
    """Reads an image file. The array has the shape of the header's grid, and a last axis if it has components.

    NIfTI values are rescaled, and are int16 if that loses nothing.
    """
    header = read_image_header(path)
    if is_nifti(path):
        return stack_sections(map(_as_int16_if_exact, sections(header)), header.shape), header
    if can_stream(header):
        return stack_sections(sections(header), header.shape), header
    require_intact(header)
    with refusing_damage(path), _sitk_reader(header.path, with_voxels=True) as reader:
        import SimpleITK as sitk

        return sitk.GetArrayFromImage(reader.Execute()), header


def is_nifti(path: Path) -> bool:
    return has_suffix(path, NIFTI + NIFTI_PAIR)


def awaits_set_up(path: Path) -> bool:
    """Tells whether reading a file takes a package that is not installed yet."""
    return is_nifti(path) and not nifti.is_available()


def can_stream(header: ImageHeader) -> bool:
    """Tells whether `sections` can read a file: its voxels are not written as text, or one component after another."""
    if is_nifti(header.path):
        return True
    storage = _storage(header.path)
    return storage.is_interleaved and not storage.is_text


def sections(header: ImageHeader) -> Iterator[np.ndarray]:
    """Yields the values along the first axis, of a file that `can_stream`. Damage is refused before the last ones."""
    with refusing_damage(header.path):
        if is_nifti(header.path):
            yield from nifti.sections(header)
        else:
            yield from _storage(header.path).sections(header.shape, header.dtype)


def require_intact(header: ImageHeader) -> None:
    """Reads a file through, and refuses it if it is cut short or fails its checksum."""
    if is_nifti(header.path) or not (storage := _storage(header.path)).is_text:
        for _ in sections(header):
            pass
        return
    with refusing_damage(header.path):
        for part in storage.parts:
            require_room(part, math.prod(header.shape) // len(storage.parts))


def require_itk_reads_as_stated(path: Path) -> None:
    """Refuses an image file that `read_image` refuses, or that ITK reads differently."""
    header = read_image_header(path)
    with refusing_damage(path), _sitk_reader(path) as reader:
        if not same_placement(header.grid, Grid.of(reader)):
            raise InputError("loaded_misplaced", path=str(path))
    if not is_nifti(path):
        require_intact(header)
        return
    # ITK hides a NIfTI file's NaN, and only the voxels show them.
    for section in sections(header):
        require_finite(section)
    twin = path.with_suffix("")
    if has_suffix(twin, NIFTI) and twin.is_file() and not np.array_equal(read_image(twin)[0], read_image(path)[0]):
        raise InputError("loaded_twin", path=str(twin))


def _storage(path: Path) -> Storage:
    with refusing_damage(path):
        return nrrd.read_storage(path) if has_suffix(path, NRRD) else metaimage.read_storage(path)


def _as_int16_if_exact(values: np.ndarray) -> np.ndarray:
    """Halves the memory of values that are whole Hounsfield units. Any others are returned as they are."""
    if values.itemsize <= 2:
        return values
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.int16)
    return narrow if np.array_equal(narrow, values) else values


def _text_header(path: Path) -> ImageHeader:
    import SimpleITK as sitk

    # SimpleITK's MetaImage parser never returns from some damaged headers, so ours comes first.
    grid = metaimage.read_grid(path) if has_suffix(path, METAIMAGE) else None
    with _sitk_reader(path) as reader:
        shape = reader.GetSize()[::-1]
        require_size(shape)
        if len(shape) != 3:
            raise InputError("not_a_volume")
        return ImageHeader(
            path=path,
            grid=grid or nrrd.read_grid(path, shape),
            dtype=sitk.GetArrayFromImage(sitk.Image([1, 1, 1], reader.GetPixelID())).dtype,
            components=reader.GetNumberOfComponents(),
            fields={key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()},
        )


@contextmanager
def _sitk_reader(path: Path, with_voxels: bool = False) -> Iterator["sitk.ImageFileReader"]:
    """Yields a reader that has read the header."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    if has_suffix(path, NRRD + METAIMAGE):
        reader.SetImageIO("NrrdImageIO" if has_suffix(path, NRRD) else "MetaImageIO")
    with _on_disk(path, with_voxels) as file, sitk_path(file) as name:
        reader.SetFileName(name)
        reader.ReadImageInformation()
        yield reader


@contextmanager
def _on_disk(path: Path, with_voxels: bool) -> Iterator[Path]:
    """SimpleITK reads only files, so it gets a passing copy of a header in an archive."""
    if not isinstance(path, ZipPath):
        yield path
        return
    lengths: dict[Path, int] = {path: -1}
    for part in _storage(path).parts:
        lengths[part.file] = -1 if with_voxels or part.skip else part.start
    with tempfile.TemporaryDirectory() as folder:
        for file, length in lengths.items():
            with file.open("rb") as stream:
                copy = Path(folder, file.relative_to(path.parent))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(stream.read(length))
        yield Path(folder, path.name)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turns a library's error into a refusal. Its text is dropped, since it can quote the header."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError("no_access", path=str(path)) from None
    except (RuntimeError, ValueError, OverflowError, ZeroDivisionError, EOFError, OSError, zlib.error) as error:
        if "Failed to allocate memory" in str(error):
            raise MemoryError from None
        raise InputError("unreadable", path=str(path)) from None
